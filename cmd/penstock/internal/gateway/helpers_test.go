package gateway

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/internal/redistest"
)

// running is a gateway on loopback. Tests send it signals through a channel.
type running struct {
	*gateway
	t       *testing.T
	url     string
	client  *http.Client
	log     *logBuffer
	signals chan os.Signal
	stopped chan struct{}
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func writeFile(t testing.TB, path, content string) string {
	t.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(t.TempDir(), path)
	}
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func service(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// mirror is a service that answers with what it received.
func mirror(w http.ResponseWriter, r *http.Request) {
	_ = json.NewEncoder(w).Encode(received{r.RequestURI, r.Host, r.Header})
}

type received struct {
	Target, Host string
	Header       http.Header
}

func parseSettings(t testing.TB, policies string, args ...string) *settings {
	t.Helper()
	s, flags := &settings{path: writeFile(t, "policies.hcl", policies)}, pflag.NewFlagSet("", pflag.ContinueOnError)
	s.declare(flags)
	must(t, flags.Parse(append([]string{"--listen", "127.0.0.1:0"}, args...)))
	must(t, s.check(flags))
	return s
}

func start(t *testing.T, policies string, args ...string) *running {
	t.Helper()
	g := &running{t: t, log: new(logBuffer), signals: make(chan os.Signal, 1), stopped: make(chan struct{})}
	var err error
	g.gateway, err = open(parseSettings(t, policies, args...), slog.New(slog.NewTextHandler(g.log, nil)))
	must(t, err)
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer close(g.stopped)
		defer g.close()
		if err := g.serve(ctx, g.signals); err != nil {
			t.Error(err)
		}
	}()
	g.client = &http.Client{Transport: &http.Transport{}, Timeout: time.Minute}
	t.Cleanup(func() {
		g.client.CloseIdleConnections()
		stop()
		g.signals <- os.Interrupt
		<-g.stopped
		if t.Failed() || strings.Contains(g.log.String(), "panic") {
			t.Errorf("the gateway's log:\n%s", g.log)
		}
	})
	g.url = g.log.urlFor(t, "callers")
	return g
}

func (b *logBuffer) await(t *testing.T, text string) {
	t.Helper()
	redistest.Eventually(t, "a log line with "+text, func() bool { return strings.Contains(b.String(), text) })
}

func (b *logBuffer) urlFor(t *testing.T, whom string) string {
	t.Helper()
	b.await(t, "serving "+whom)
	return regexp.MustCompile(`serving ` + whom + `" url=(\S+)`).FindStringSubmatch(b.String())[1]
}

// awaitUse waits until the policies have that many permits out and requests waiting.
func (g *running) awaitUse(permits, waiters int64) {
	g.t.Helper()
	redistest.Eventually(g.t, fmt.Sprintf("%d permits out and %d waiters", permits, waiters), func() bool {
		var out, waiting int64
		for _, p := range g.engine.Metrics().Policies {
			out, waiting = out+p.PermitsOut, waiting+p.Waiters
		}
		return out == permits && waiting == waiters
	})
}

// used is what a policy has counted for a user, or for the tests' own address.
func (g *running) used(policy, user string) int64 {
	g.t.Helper()
	budget, err := g.engine.Budget(policy, core.Caller{User: user, IP: "127.0.0.1"})
	must(g.t, err)
	stats, err := budget.Stats()
	must(g.t, err)
	return stats.Used
}

type answer struct {
	status          int
	header, trailer http.Header
	body            string
	err             error
}

func readAnswer(response *http.Response, err error) answer {
	if err != nil {
		return answer{err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, response.Trailer, string(body), err}
}

func (a answer) received(t *testing.T) (r received) {
	t.Helper()
	if err := json.Unmarshal([]byte(a.body), &r); err != nil || a.status != http.StatusOK {
		t.Fatalf("status %d, body %q, error %v", a.status, a.body, a.err)
	}
	return r
}

func (a answer) lines(name string) string { return strings.Join(a.header.Values(name), "|") }

func (g *running) get(path string, headers ...string) answer {
	return g.send(http.MethodGet, g.url+path, nil, headers...)
}

func (g *running) send(method, url string, body io.Reader, headers ...string) answer {
	r, err := http.NewRequest(method, url, body)
	if err != nil {
		return answer{err: err}
	}
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		r.Header.Add(name, value)
	}
	return readAnswer(g.client.Do(r))
}

func later(ask func() answer) <-chan answer {
	done := make(chan answer, 1)
	go func() { done <- ask() }()
	return done
}

func (g *running) connect() net.Conn {
	g.t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(g.url, "http://"))
	must(g.t, err)
	g.t.Cleanup(func() { conn.Close() })
	must(g.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn
}

// dial sends the head of a request exactly as it is written.
func (g *running) dial(request string, headers ...string) net.Conn {
	g.t.Helper()
	conn := g.connect()
	head := append([]string{request + " HTTP/1.1", "Host: shop.example"}, headers...)
	_, err := io.WriteString(conn, strings.Join(head, "\r\n")+"\r\n\r\n")
	must(g.t, err)
	return conn
}

func (g *running) raw(request string, headers ...string) answer {
	g.t.Helper()
	conn := g.dial(request, headers...)
	defer conn.Close()
	return readAnswer(http.ReadResponse(bufio.NewReader(conn), nil))
}

// perHour is a file with one global policy, "api", that has these further attributes.
func perHour(limit int, attributes ...string) string {
	return fmt.Sprintf("global = [policy.api]\npolicy \"api\" {\nalgorithm = \"fixed_window\"\nwindow = \"1h\"\nlimit = %d\n%s\n}\n",
		limit, strings.Join(attributes, "\n"))
}

const oneAtATime = `
global = [policy.slots]
policy "slots" {
  algorithm = "concurrency"
  limit     = 1
  key       = everyone
  queue { limit = 5 }
}
`
