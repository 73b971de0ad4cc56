package admin_test

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/admin"
)

const token = "correct-horse"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func policy(name string, limit int64, key core.Expr) core.Policy {
	return core.Policy{Name: name, Algorithm: core.FixedWindow{Limit: limit, Window: time.Hour}, Key: key}
}

// routed binds each policy to the path of its name.
func routed(policies ...core.Policy) core.Config {
	cfg := core.Config{Policies: policies}
	for _, p := range policies {
		cfg.Routes = append(cfg.Routes, core.Route{Pattern: "/" + p.Name, Policies: []string{p.Name}})
	}
	return cfg
}

type syncBuffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (s *syncBuffer) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.Write(p)
}

func (s *syncBuffer) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.String()
}

// rig is an app behind an engine, and its operator's page.
type rig struct {
	t      testing.TB
	engine *core.Engine
	app    http.Handler
	page   *admin.Handler
	log    syncBuffer
}

func newRig(t testing.TB, cfg core.Config) *rig {
	r := &rig{t: t}
	r.engine = must(core.New(cfg, core.WithLogger(slog.New(slog.NewTextHandler(&r.log, nil)))))
	t.Cleanup(func() { r.engine.Close() })
	identity := httplimit.WithIdentity(func(r *http.Request) core.Identity {
		return core.Identity{User: r.Header.Get("User")}
	})
	r.app = httplimit.Middleware(r.engine, identity)(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	r.page = must(admin.New(r.engine, admin.Token(token)))
	return r
}

func (r *rig) reload(cfg core.Config) {
	r.t.Helper()
	if err := r.engine.Reload(cfg); err != nil {
		r.t.Fatal(err)
	}
}

// send has the app serve a request some times, and returns the last status. headers are names and values by turns.
func (r *rig) send(times int, target string, headers ...string) (status int) {
	request := httptest.NewRequest(http.MethodGet, target, nil)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	for range times {
		w := httptest.NewRecorder()
		r.app.ServeHTTP(w, request)
		status = w.Code
	}
	return status
}

func (r *rig) expect(status int, target string, headers ...string) {
	r.t.Helper()
	if got := r.send(1, target, headers...); got != status {
		r.t.Fatalf("GET %s: status %d, want %d", target, got, status)
	}
}
