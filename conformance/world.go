package conformance

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/store"
	"github.com/penstock-go/penstock/dsl"
)

const day = 24 * time.Hour

// world is one case's engine, app and clock. Only the case's goroutine may call
// what can fail, as a failure ends the case by a panic.
type world struct {
	harness Harness

	// A case may change these until it calls serve.
	clock   *core.ManualClock
	store   store.Store
	options []core.Option
	app     App

	engine   *core.Engine
	network  *network
	siblings []*world
	// onNetHTTP says that the app's server is an *http.Server.
	onNetHTTP bool
	// kept, if keepAlive is set, is the connection for the next request.
	kept      *connection
	keepAlive bool
	// over lets the handlers go that a failed case leaves blocked.
	over chan struct{}

	// lacksHeaderAdder is set once a handler could not add a header that its case needs.
	lacksHeaderAdder atomic.Bool

	mu     sync.Mutex
	visits []*visit
	logs   strings.Builder
}

func newWorld(h Harness) *world {
	h.Patience = cmp.Or(h.Patience, 20*time.Second)
	w := &world{harness: h, over: make(chan struct{})}
	w.startAt("2027-01-01T00:00:00Z")
	w.app.Use = []Layer{{Identity: w.identify}}
	w.app.Routes = []Route{{Path: "/*", Handle: w.handle}}
	if h.Store != nil {
		w.store = h.Store()
	}
	return w
}

// sibling is another instance of the service, with the same store and clock.
func (w *world) sibling() *world {
	if w.store == nil {
		panic(failure{fmt.Errorf("%w: the harness has no store", errors.ErrUnsupported)})
	}
	s := newWorld(Harness{Build: w.harness.Build, Patience: w.harness.Patience})
	s.store, s.clock = w.store, w.clock
	w.siblings = append(w.siblings, s)
	return s
}

// serve loads a policy file, given in pieces, and starts the app.
func (w *world) serve(file ...string) {
	w.open(file...)
	server := w.harness.Build(w.app)
	_, w.onNetHTTP = server.(*http.Server)
	var err error
	w.network, err = listen()
	w.must(err)
	go server.Serve(w.network) //nolint:errcheck // it ends with the error of the closed listener
}

func (w *world) open(file ...string) {
	options := append([]core.Option{core.WithClock(w.clock), core.WithLogger(slog.New(slog.NewTextHandler(w, nil)))}, w.options...)
	if w.store != nil {
		options = append(options, core.WithStore(w.store))
	} else {
		options = append(options, core.InMemory())
	}
	var err error
	w.engine, err = core.New(w.parse(file), options...)
	w.must(err)
	w.app.Engine = w.engine
}

func (w *world) parse(file []string) core.Config {
	cfg, err := dsl.Parse([]byte(strings.Join(file, "\n")), "case.hcl")
	w.must(err)
	return cfg
}

func (w *world) reload(file ...string) { w.must(w.engine.Reload(w.parse(file))) }

func (w *world) instant(rfc3339 string) time.Time {
	t, err := time.Parse(time.RFC3339, rfc3339)
	w.must(err)
	return t
}

func (w *world) startAt(rfc3339 string) { w.clock = core.NewManualClock(w.instant(rfc3339)) }

func (w *world) advance(d time.Duration) { w.clock.Advance(d) }

// Write takes the engine's log.
func (w *world) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.logs.Write(line)
}

func (w *world) logged(text string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Count(w.logs.String(), text)
}

// load adds up the waiters and the concurrency permits of all policies.
func (w *world) load() (waiters, permits int64) {
	for _, p := range w.engine.Metrics().Policies {
		waiters, permits = waiters+p.Waiters, permits+p.PermitsOut
	}
	return waiters, permits
}

// settlesAt waits until the engine has just so many waiters and permits out.
func (w *world) settlesAt(waiters, permits int64) {
	w.until(func() error {
		if gotWaiters, gotPermits := w.load(); gotWaiters != waiters || gotPermits != permits {
			return fmt.Errorf("%d requests wait and %d permits are out, want %d and %d", gotWaiters, gotPermits, waiters, permits)
		}
		return nil
	})
}

// until polls for what the server does in its own time.
func (w *world) until(done func() error) {
	deadline := time.Now().Add(w.harness.Patience)
	for pause := 50 * time.Microsecond; ; pause = min(2*pause, 10*time.Millisecond) {
		err := done()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			w.failf("after %v: %w", w.harness.Patience, err)
		}
		time.Sleep(pause)
	}
}

// endsClean checks what must hold at the end of every case.
func (w *world) endsClean() {
	for _, s := range w.siblings {
		s.endsClean()
	}
	w.settlesAt(0, 0)
	// Else a broken store would pass, as the engine falls back on its memory.
	if err := w.engine.Metrics().Store.LastErr; err != nil && !errors.Is(err, errStoreDown) {
		w.failf("the store failed: %w", err)
	}
}

func (w *world) close() {
	for _, s := range w.siblings {
		s.close()
	}
	close(w.over)
	if w.network != nil {
		w.network.shutDown()
	}
	if w.engine != nil {
		w.engine.Close()
	}
}

// failure is the panic that ends a case.
type failure struct{ error }

func (w *world) failf(format string, args ...any) {
	panic(failure{fmt.Errorf("%s: %w", caseLine(), fmt.Errorf(format, args...))})
}

func (w *world) must(err error) {
	if err != nil {
		w.failf("%w", err)
	}
}

func equal[T comparable](w *world, what string, got, want T) {
	if got != want {
		w.failf("%s: got %v, want %v", what, got, want)
	}
}

// caseLine is the line that the running case has reached.
func caseLine() string {
	callers := make([]uintptr, 32)
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers)])
	var trail []string
	for frame, more := frames.Next(); more; frame, more = frames.Next() {
		if name := path.Base(frame.File); strings.HasSuffix(name, "_cases.go") {
			trail = slices.Insert(trail, 0, fmt.Sprintf("conformance/%s:%d", name, frame.Line))
		}
	}
	return cmp.Or(strings.Join(trail, ", "), "at the end of the case")
}

func receive[T any](w *world, what string, from <-chan T) (value T) {
	select {
	case value = <-from:
	case <-time.After(w.harness.Patience):
		w.failf("%s did not come", what)
	}
	return value
}
