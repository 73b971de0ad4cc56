//go:build unix

package direct

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/redistest"
)

// script is a service that answers each path with the bytes that a test has written for it.
type script struct {
	*Pool
	t            *testing.T
	opened, open atomic.Int64
	latest       atomic.Value // the newest net.Conn
}

func ok(body string) string {
	return fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
}

const hangUp = "<hang up>"

func startScript(t *testing.T, answers map[string]string) *script {
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &script{t: t, Pool: NewPool(socket.Addr().String(), &http.Transport{
		DialContext: new(net.Dialer).DialContext, ResponseHeaderTimeout: time.Minute, MaxResponseHeaderBytes: 1 << 12,
		IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: 2,
	})}
	t.Cleanup(func() {
		socket.Close()
		s.CloseIdleConnections()
		s.awaitOpen(0)
	})
	go func() {
		for conn, err := socket.Accept(); err == nil; conn, err = socket.Accept() {
			s.opened.Add(1)
			s.open.Add(1)
			s.latest.Store(conn)
			go s.serve(conn, answers)
		}
	}()
	return s
}

func (s *script) serve(conn net.Conn, answers map[string]string) {
	defer s.open.Add(-1)
	defer conn.Close()
	for requests, served := bufio.NewReader(conn), 0; ; served++ {
		r, err := http.ReadRequest(requests)
		if err != nil || (r.URL.Path == "/only-first" && served > 0) {
			return
		}
		answer, last := strings.CutSuffix(answers[r.URL.Path], hangUp)
		if _, err := io.WriteString(conn, answer); err != nil || last {
			return
		}
	}
}

func (s *script) awaitOpen(n int64) {
	redistest.Eventually(s.t, fmt.Sprint(n, " open connections"), func() bool { return s.open.Load() == n })
}

func (s *script) begin(ctx context.Context, method, path string) (io.ReadCloser, error) {
	r, _ := http.NewRequestWithContext(ctx, method, "http://service"+path, nil)
	response, err := s.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

func (s *script) fetch(method, path string) (string, error) {
	body, err := s.begin(s.t.Context(), method, path)
	if err != nil {
		return "", err
	}
	defer body.Close()
	text, err := io.ReadAll(body)
	return string(text), err
}

func TestNoCallerGetsAnothersAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		method, answer string
		fails          bool
		connections    int64
	}{
		"a plain answer":          {answer: ok("first"), connections: 1},
		"a long one":              {answer: ok(strings.Repeat("x", 1<<16)), connections: 1},
		"chunks and a trailer":    {answer: "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\nA: b\r\n\r\n", connections: 1},
		"hints":                   {answer: "HTTP/1.1 103 Early Hints\r\n\r\n" + ok("first"), connections: 1},
		"HEAD":                    {method: http.MethodHead, answer: strings.TrimSuffix(ok("first"), "first"), connections: 1},
		"HEAD with a body":        {method: http.MethodHead, answer: ok(ok("forged")), connections: 2},
		"two answers":             {answer: ok("first") + ok("forged"), connections: 2},
		"a promise to close":      {answer: "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n", connections: 2},
		"a close":                 {answer: ok("first") + hangUp, connections: 2},
		"a body up to the close":  {answer: "HTTP/1.0 200 OK\r\n\r\nfirst" + hangUp, connections: 2},
		"half a body":             {answer: strings.TrimSuffix(ok("first"), "st") + hangUp, fails: true, connections: 2},
		"no answer":               {answer: hangUp, fails: true, connections: 2},
		"an upgrade":              {answer: "HTTP/1.1 101 Switching Protocols\r\n\r\n", fails: true, connections: 2},
		"headers that do not end": {answer: "HTTP/1.1 200 OK\r\nA: " + strings.Repeat("x", 1<<13), fails: true, connections: 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := startScript(t, map[string]string{"/first": c.answer, "/next": ok("next")})
			if _, err := s.fetch(c.method, "/first"); (err != nil) != c.fails {
				t.Errorf("the first request: %v", err)
			}
			if got, err := s.fetch(http.MethodGet, "/next"); got != "next" || s.opened.Load() != c.connections {
				t.Errorf("the next got %q and %v, after %d connections", got, err, s.opened.Load())
			}
		})
	}
}

func TestWhatArrivesWhileIdleIsNoAnswer(t *testing.T) {
	s := startScript(t, map[string]string{"/": ok("real")})
	_, _ = s.fetch(http.MethodGet, "/")
	_, _ = io.WriteString(s.latest.Load().(net.Conn), "HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n")
	redistest.Eventually(t, "its arrival", func() bool { return !isQuiet(s.idle[0].raw) })
	if got, err := s.fetch(http.MethodGet, "/"); got != "real" {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestRequestIsSentAgainIfAKeptConnectionCloses(t *testing.T) {
	s := startScript(t, map[string]string{"/only-first": ok("yes")})
	for range 3 {
		if got, err := s.fetch(http.MethodGet, "/only-first"); got != "yes" {
			t.Errorf("got %q and %v", got, err)
		}
	}
}

func TestGivingUpClosesTheConnection(t *testing.T) {
	s := startScript(t, map[string]string{"/stream": "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"})
	unread, err := s.begin(t.Context(), http.MethodGet, "/stream")
	if err != nil {
		t.Fatal(err)
	}
	unread.Close()
	s.awaitOpen(0)

	ctx, leave := context.WithCancel(t.Context())
	left, err := s.begin(ctx, http.MethodGet, "/stream")
	if err != nil {
		t.Fatal(err)
	}
	leave()
	if _, err := io.ReadAll(left); err == nil {
		t.Error("a stream whose caller has left ended well")
	}
	s.awaitOpen(0)

	s.settings.ResponseHeaderTimeout = time.Millisecond
	if _, err := s.fetch(http.MethodGet, "/silent"); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a silent service: %v", err)
	}
}

func TestIdleConnectionsAreFewAndExpire(t *testing.T) {
	for timeout, kept := range map[time.Duration]int64{time.Hour: 2, 10 * time.Millisecond: 0} {
		s := startScript(t, map[string]string{"/": ok("body")})
		s.settings.IdleConnTimeout = timeout
		var bodies []io.Reader
		for range 4 {
			body, err := s.begin(t.Context(), http.MethodGet, "/")
			if err != nil {
				t.Fatal(err)
			}
			bodies = append(bodies, body)
		}
		_, _ = io.ReadAll(io.MultiReader(bodies...))
		s.awaitOpen(kept)
	}
}
