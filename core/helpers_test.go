package core_test

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	start = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	ctx   = context.Background()
)

// patience bounds waits for other goroutines. It is only ever used up by a failing test.
const patience = 30 * time.Second

// rig is an engine on a manual clock, with a middleware mounted and its log kept.
type rig struct {
	*core.Engine
	t     testing.TB
	clock *core.ManualClock
	mount *driver.Mount
	log   *syncBuffer
}

func newRig(t testing.TB, cfg core.Config, opts ...core.Option) *rig {
	t.Helper()
	r := &rig{t: t, clock: core.NewManualClock(start), log: new(syncBuffer)}
	opts = append([]core.Option{core.WithClock(r.clock), core.WithLogger(slog.New(slog.NewTextHandler(r.log, nil)))}, opts...)
	r.Engine = must(core.New(cfg, opts...))
	t.Cleanup(func() { r.Close() })
	r.mount = must(driver.NewMount(r.Engine, driver.MountConfig{Identity: true}))
	return r
}

// everywhere binds the policies to every request. One without a name is "p".
func everywhere(policies ...core.Policy) core.Config {
	cfg := core.Config{Policies: policies}
	for i := range policies {
		policies[i].Name = cmp.Or(policies[i].Name, "p")
		cfg.Global = append(cfg.Global, policies[i].Name)
	}
	return cfg
}

func perMinute(limit int64) core.Algorithm {
	return core.FixedWindow{Limit: limit, Window: time.Minute}
}

func (r *rig) limiter() *core.Limiter { return must(r.Limiter("p")) }

func (r *rig) metrics(policy string) core.PolicyMetrics {
	for _, m := range r.Metrics().Policies {
		if m.Name == policy {
			return m
		}
	}
	panic("no policy " + policy)
}

func (r *rig) reload(cfg core.Config) {
	r.t.Helper()
	if err := r.Reload(cfg); err != nil {
		r.t.Fatal(err)
	}
}

// request is a core.Request. The zero value is GET / from 192.0.2.1.
type request struct {
	method, target, peer, host, body string
	header                           http.Header
	user                             string
	claims                           map[string]any

	bodyReads int
}

func (q *request) Method() string              { return cmp.Or(q.method, "GET") }
func (q *request) Host() string                { return q.host }
func (q *request) Peer() (netip.Addr, string)  { return netip.Addr{}, cmp.Or(q.peer, "192.0.2.1:1234") }
func (q *request) Header(name string) []string { return q.header[name] }
func (q *request) Identity() core.Identity     { return core.Identity{User: q.user, Claims: q.claims} }

func (q *request) Path() (raw, routed string) {
	path, _, _ := strings.Cut(cmp.Or(q.target, "/"), "?")
	return path, ""
}

func (q *request) Query() string {
	_, query, _ := strings.Cut(q.target, "?")
	return query
}

func (q *request) Body(int64) ([]byte, error) {
	q.bodyReads++
	return []byte(q.body), nil
}

// call is a request on its way through a mount.
type call struct {
	driver.Exchange
	outcome driver.Outcome
}

func (r *rig) send(q request) *call {
	c := new(call)
	c.outcome = r.mount.Decide(&c.Exchange, &q)
	return c
}

// status is 200 for an admitted request, and 0 for one that is still queued.
func (c *call) status() int {
	if c.outcome == driver.Queued {
		var ready atomic.Bool
		c.OnReady(func() { ready.Store(true) })
		if ready.Load() {
			c.outcome = c.WaitOnce(ctx)
		}
	}
	switch c.outcome {
	case driver.Admitted:
		return http.StatusOK
	case driver.Queued:
		return 0
	}
	return c.Status()
}

func (c *call) header(name string) string {
	c.status()
	for _, line := range c.Headers() {
		if strings.EqualFold(line.Name, name) {
			return line.Value
		}
	}
	return ""
}

func (c *call) finish(status int) {
	c.status()
	if c.Hold() != nil {
		c.Hold().Finish(status)
	}
}

func (c *call) leave() {
	gone, cancel := context.WithCancel(ctx)
	cancel()
	c.outcome = c.Wait(gone)
}

// expect sends the request once for each status.
func (r *rig) expect(q request, statuses ...int) (last *call) {
	r.t.Helper()
	for i, want := range statuses {
		last = r.send(q)
		if last.status() != want {
			r.t.Fatalf("request %d of %+v: got status %d, want %d", i+1, q, last.status(), want)
		}
	}
	return last
}

// waiting is a call of Limiter.Wait in a goroutine of its own.
type waiting struct {
	context.Context
	cancel func()
	parked func()
	done   chan struct{}
	lease  *core.Lease
	err    error
}

// Done is first called when Wait has taken its place in the queue.
func (w *waiting) Done() <-chan struct{} {
	w.parked()
	return w.Context.Done()
}

// startWait returns when the call has either returned or is queued.
func startWait(l *core.Limiter, key string, n int64) *waiting {
	parked := make(chan struct{})
	w := &waiting{parked: sync.OnceFunc(func() { close(parked) }), done: make(chan struct{})}
	w.Context, w.cancel = context.WithCancel(ctx)
	go func() {
		defer w.parked()
		defer close(w.done)
		w.lease, w.err = l.Wait(w, key, n)
	}()
	<-parked
	return w
}

func (w *waiting) result(t testing.TB) error {
	t.Helper()
	select {
	case <-w.done:
	case <-time.After(patience):
		t.Fatal("Wait did not return")
	}
	return w.err
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

type syncBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *syncBuffer) count(text string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Count(b.buf.String(), text)
}
