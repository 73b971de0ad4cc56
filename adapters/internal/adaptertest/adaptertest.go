// Package adaptertest helps the tests of what is particular to one framework.
// What all adapters have in common is tested by package conformance.
package adaptertest

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
)

// Engine has one policy, "p", which admits limit requests an hour from anywhere. change may alter it.
func Engine(t testing.TB, limit int64, change func(*core.Config, *core.Policy)) *core.Engine {
	t.Helper()
	config := core.Config{
		Global:   []string{"p"},
		Policies: []core.Policy{{Name: "p", Algorithm: core.FixedWindow{Limit: limit, Window: time.Hour}}},
	}
	if change != nil {
		change(&config, &config.Policies[0])
	}
	engine, err := core.New(config, core.WithLogger(slog.New(slog.NewTextHandler(t.Output(), nil))))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { engine.Close() })
	return engine
}

// ByEmail keys the policy by the body's email.
func ByEmail(_ *core.Config, p *core.Policy) { p.Key = core.Body("email") }

// Counting401 has the policy count only failed logins.
func Counting401(_ *core.Config, p *core.Policy) { p.CountStatus = []string{"401"} }

// Expect serves a POST of body, which is JSON or a form, and checks the status.
func Expect(t *testing.T, h http.Handler, target, body string, status int) {
	t.Helper()
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, target, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if strings.HasPrefix(body, "{") {
		r.Header.Set("Content-Type", "application/json")
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	if w.Code != status {
		t.Fatalf("POST %s %s: got %d %s, want %d", target, body, w.Code, w.Body, status)
	}
}

// Allocations checks that admitted and refused requests make no more than most allocations
// each. mount returns the function that serves a request.
func Allocations(t *testing.T, most float64, mount func(*core.Engine) func()) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("under the race detector, pools drop what they are given")
	}
	for _, c := range []struct {
		name    string
		limit   int64
		headers core.HeaderDialect
	}{
		{"admitted", 1e9, core.XRateLimit},
		{"admitted with IETF fields", 1e9, core.IETF12},
		{"admitted without headers", 1e9, core.NoHeaders},
		{"refused", 1, core.XRateLimit},
	} {
		serve := mount(Engine(t, c.limit, func(config *core.Config, _ *core.Policy) { config.Headers = c.headers }))
		if got := testing.AllocsPerRun(200, serve); got > most {
			t.Errorf("%s: %v allocations, want at most %v", c.name, got, most)
		}
	}
}

// Serving returns a function that has h serve one request, and allocates nothing itself.
func Serving(h http.Handler) func() {
	w, r := discard{}, httptest.NewRequest(http.MethodGet, "/", nil)
	return func() {
		clear(w)
		h.ServeHTTP(w, r)
	}
}

type discard http.Header

func (d discard) Header() http.Header       { return http.Header(d) }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}
