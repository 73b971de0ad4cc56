package redisstore

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/penstock-go/penstock/internal/redistest"
)

// overTLS returns a client that reaches a server through a proxy that ends TLS.
func overTLS(t *testing.T, target string) *redis.Client {
	certified := httptest.NewTLSServer(nil)
	t.Cleanup(certified.Close)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: certified.TLS.Certificates, MinVersion: tls.VersionTLS13})
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(front, target)
		}
	}()
	trust := certified.Client().Transport.(*http.Transport).TLSClientConfig
	client := redis.NewClient(&redis.Options{Addr: listener.Addr().String(), TLSConfig: trust})
	t.Cleanup(func() { client.Close() })
	return client
}

func relay(front net.Conn, target string) {
	defer front.Close()
	back, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		defer back.Close()
		_, _ = io.Copy(back, front) // until either side closes
	}()
	_, _ = io.Copy(front, back)
}

// Over TLS, go-redis does not notice that the server has closed a connection until it uses it.
func TestConnectionsClosedWhileIdle(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client := overTLS(t, server.Addr)
	s := patient(client, "test")
	for i := range int64(2 * calmAfter) {
		if i%(calmAfter+4) == 0 { // for a calm lane too
			var wg sync.WaitGroup
			for range 8 { // fills the pool
				wg.Go(func() { client.Do(t.Context(), "wait", 1, 20) })
			}
			wg.Wait()
			server.Do("client", "kill", "type", "normal")
		}
		expect(t, "use", do(t, s, take(hourly, "ann", 1000)).Used, i+1)
	}
}

func TestListsGetPastConnectionsClosedWhileIdle(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	client := overTLS(t, server.Addr)
	var wg sync.WaitGroup
	for range 10 { // fills the pool
		wg.Go(func() { client.Do(t.Context(), "wait", 1, 300) })
	}
	wg.Wait()
	server.Do("client", "kill", "type", "normal")
	_, err := patient(client, "test").ReadList(t.Context(), "overrides", 0)
	must(t, err)
}

func TestConnectingIsNotHeldAgainstRedis(t *testing.T) {
	t.Parallel()
	const timeout = time.Second
	slowDial := func(ctx context.Context, network, addr string) (net.Conn, error) {
		time.Sleep(2 * timeout)
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	server := redistest.Start(t)
	for i, calm := range []int{0, calmAfter} {
		client := redis.NewClient(&redis.Options{Addr: server.Addr, Dialer: slowDial})
		s := New(client, "test", WithTimeout(timeout))
		s.lanes[0].calm = calm
		ops := take(hourly, "ann", 10)
		must(t, try(s, ops))
		expect(t, "use", ops.Used, int64(i+1))
		client.Close()
	}
}

func TestAsynchronousClient(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	method := reflect.ValueOf(server.Client()).MethodByName("AsyncAutoPipeline")
	if !method.IsValid() {
		t.Skip("this version of go-redis has no AsyncAutoPipeline")
	}
	s := patient(method.Call(nil)[0].Interface().(redis.UniversalClient), "test")
	for i := range int64(3) {
		expect(t, "use", do(t, s, take(hourly, "ann", 5)).Used, i+1)
		server.Do("script", "flush")
	}
}

func TestColdConnectionsToADistantServer(t *testing.T) {
	t.Parallel()
	proxy := redistest.Start(t).Proxy()
	proxy.DelayReplies(150 * time.Millisecond) // so the greetings alone take longer than the timeout
	s := New(overTLS(t, proxy.Addr), "test", WithTimeout(500*time.Millisecond))
	var admitted atomic.Int64
	var wg sync.WaitGroup
	for range 600 {
		wg.Go(func() {
			op := take(hourly, "ann", 500)
			if err := try(s, op); err != nil {
				t.Error(err)
			} else if op.Fits {
				admitted.Add(1)
			}
		})
	}
	wg.Wait()
	expect(t, "admitted", admitted.Load(), 500)
}
