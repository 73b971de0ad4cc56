package benchmarks

import (
	"bufio"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// BenchmarkSockets sends requests over loopback connections to a net/http
// server, to show what the middleware's share is of a whole request. The
// clients run in this process, on the same cores.
func BenchmarkSockets(b *testing.B) {
	for _, c := range stdlibLimiters[:4] {
		b.Run("net_http/"+c.name, func(b *testing.B) {
			mux := http.NewServeMux()
			mux.HandleFunc("/api/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) })
			service := httptest.NewServer(c.make(b, plenty)(mux))
			defer service.Close()
			var connections atomic.Int64
			b.SetParallelism(16)
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				conn := must(net.Dial("tcp", service.Listener.Addr().String()))
				defer conn.Close()
				request := []byte("GET " + servicePath(int(connections.Add(1))) + " HTTP/1.1\r\nHost: bench\r\n\r\n")
				for reader := bufio.NewReader(conn); pb.Next(); {
					must(conn.Write(request))
					if status := must(reader.ReadSlice('\n')); string(status) != "HTTP/1.1 200 OK\r\n" {
						b.Errorf("got %q", status)
						return
					}
					for line := []byte("header"); len(line) > len("\r\n"); {
						line = must(reader.ReadSlice('\n'))
					}
				}
			})
		})
	}
}
