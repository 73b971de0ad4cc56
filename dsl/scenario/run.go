package scenario

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// world is one run of a scenario. All of it happens on the caller's goroutine.
type world struct {
	decoder
	engine *core.Engine
	clock  *clock
	// mounts are those that every request passes; required, those made for Require.
	mounts   []*driver.Mount
	required map[string]*driver.Mount
	// open holds the requests that were queued or running at some time in this step, in the order of arrival.
	open []*flight
	// deciding is the request that the engine is telling its observer about.
	deciding *flight

	at    hcl.Range // the step's
	scope func(*flight) bool
	tally *tally
}

type state uint8

const (
	ended state = iota
	queued
	running
)

// flight is one request on its way through the mounts and the handler.
type flight struct {
	*batch
	request  *Request
	exchange driver.Exchange
	ahead    []*driver.Mount
	holds    []*driver.Hold
	state    state

	status int
	header http.Header
	waited time.Duration
	reason core.Reason
	tiers  map[string]string // by policy
	// counted names the policies that it was not free under.
	counted []string
}

// Run plays the scenario on a fresh engine, made with opts, up to the first step
// that fails. Its error is a dsl.Diagnostics with what that step got and wanted.
func (s *Scenario) Run(opts ...core.Option) error {
	w := &world{decoder: newDecoder(s.sources.Fork()), required: make(map[string]*driver.Mount), at: hcl.Range{Filename: s.File}}
	w.subject = s.subject()
	w.clock = &clock{ManualClock: core.NewManualClock(s.start)}
	engine, err := core.New(s.config, slices.Concat(
		[]core.Option{core.InMemory(), core.WithLogger(slog.New(slog.DiscardHandler))},
		opts,
		[]core.Option{core.WithClock(w.clock), core.WithObserver(core.Observer{Decided: w.observe})},
		[]core.Option{core.OnUsage(w.noteUsage), core.OnThreshold(w.noteThreshold)},
	)...)
	if err != nil {
		w.fail(w.at, "Cannot start the engine", "%v", err)
		return w.report.Diagnostics()
	}
	w.engine = engine
	defer w.close()
	if s.beforeAuth {
		w.mounts = append(w.mounts, w.mount(driver.MountConfig{BeforeAuth: true}))
	}
	w.mounts = append(w.mounts, w.mount(driver.MountConfig{}))
	for _, step := range s.steps {
		if w.play(step); w.report.Failed() {
			return w.report.Diagnostics()
		}
	}
	return nil
}

// close gives back the permits that are still out, as a store may outlive the run.
func (w *world) close() {
	_ = w.engine.Close() // always nil
	for _, f := range w.open {
		f.release(0)
	}
}

func (w *world) mount(cfg driver.MountConfig) *driver.Mount {
	cfg.Identity, cfg.Admission = true, true
	m, err := driver.NewMount(w.engine, cfg)
	if err != nil {
		w.fail(w.at, "Cannot mount", "%v", err)
	}
	return m
}

func (w *world) play(s step) {
	w.at, w.scope = s.at, func(*flight) bool { return true }
	w.tally = newTally()
	w.tally.budgets = w.budgets
	if s.act(w); w.report.Failed() {
		return
	}
	t := w.tally
	w.open = slices.DeleteFunc(w.open, func(f *flight) bool { return f.state == ended })
	t.queued, t.running = int64(len(w.inScope(queued))), int64(len(w.inScope(running)))
	for _, c := range s.checks {
		if got := c.got(t); got != c.want {
			w.fail(c.at, "Unexpected result", "%s: got %s, want %s. In this step: %s.", c.name, got, c.want, t)
		}
	}
	// Such a request was never counted, so refused = 0 would hold and prove nothing.
	if f := t.lastFailed; f != nil && !s.expectsFailures {
		var problem struct{ Detail string }
		_ = json.Unmarshal(f.exchange.Body(), &problem) // the engine's own JSON
		w.fail(s.at, "Request failed", "It was answered with %d: %s If that is right, expect failed = %d.", f.status, problem.Detail, t.failed)
	}
}

func (w *world) inScope(s state) []*flight {
	return slices.DeleteFunc(slices.Clone(w.open), func(f *flight) bool { return f.state != s || !w.scope(f) })
}

// tallyFor returns the step's tally, or one that nobody reads for a request outside its scope.
func (w *world) tallyFor(f *flight) *tally {
	if w.scope(f) {
		return w.tally
	}
	return newTally()
}

func (w *world) observe(d core.Decision) {
	f := w.deciding
	if d.Cost > 0 {
		f.counted = append(f.counted, d.Policy)
	}
	if f.tiers[d.Policy] = d.Tier; d.Result == core.ResultShadowRefused {
		w.tallyFor(f).shadowRefused[d.Policy]++
	}
}

func (w *world) send(b *batch) {
	w.scope = func(f *flight) bool { return f.batch == b }
	mounts := slices.Clone(w.mounts)
	for _, policy := range b.require {
		if w.required[policy] == nil {
			w.required[policy] = w.mount(driver.MountConfig{Require: policy})
		}
		mounts = append(mounts, w.required[policy])
	}
	var request *Request
	for n, varies := int64(1), true; n <= b.repeat; n++ {
		if n > 1 && b.every > 0 {
			w.advance(b.every)
		}
		if varies {
			request, varies = b.build(w.decoder, n)
		}
		if w.report.Failed() {
			return
		}
		f := &flight{batch: b, request: request, ahead: mounts, header: make(http.Header), tiers: make(map[string]string)}
		if w.proceed(f, w.enter(f)); f.state != ended {
			w.open = append(w.open, f)
		}
		w.clock.catchUp()
	}
}

// enter has the next mount decide a request.
func (w *world) enter(f *flight) driver.Outcome {
	mount := f.ahead[0]
	w.deciding, f.ahead = f, f.ahead[1:]
	return mount.Decide(&f.exchange, f.request)
}

// proceed takes a request on from a mount's outcome, to its answer or into a queue.
func (w *world) proceed(f *flight, outcome driver.Outcome) {
	x, t := &f.exchange, w.tallyFor(f)
	if outcome == driver.Queued {
		f.state = queued
		x.OnReady(func() { w.clock.soon(func() { w.resume(f) }) })
		return
	}
	f.waited += x.Waited()
	x.SetHeaders(f.header)
	if hold := x.Hold(); hold != nil {
		f.holds = append(f.holds, hold)
	}
	if outcome == driver.Admitted && len(f.ahead) > 0 {
		w.proceed(f, w.enter(f))
		return
	}
	switch t.last = f; outcome {
	case driver.Admitted:
		t.allowed, t.lastAllowed = t.allowed+1, f
		if f.state, f.status = running, cmp.Or(f.handler.status, http.StatusOK); f.hold == "" {
			w.respond(f, handler{})
		}
		return
	case driver.Refused:
		rejection := x.Rejection()
		t.refused, t.lastRefused, f.reason = t.refused+1, f, rejection.Reason
		for _, policy := range rejection.Policies {
			t.refusedBy[policy]++
		}
	default:
		t.failed, t.lastFailed = t.failed+1, f
	}
	f.status = x.Status()
	f.release(f.status)
}

// respond runs the rest of a request's handler, with what a finish block adds to it.
func (w *world) respond(f *flight, more handler) {
	admission := f.exchange.Admission()
	for _, r := range slices.Concat(f.handler.reports, more.reports) {
		var err error
		if r.reset {
			err = admission.Reset(r.policy)
		} else {
			err = admission.Settle(r.policy, r.cost)
		}
		if err != nil {
			w.fail(r.at, "Handler failed", "The handler got an error: %v.", err)
		}
	}
	f.status = cmp.Or(more.status, f.status)
	f.release(f.status)
}

func (f *flight) release(status int) {
	f.state = ended
	for _, hold := range slices.Backward(f.holds) {
		hold.FinishPreflight(status, !f.handler.ignoresMethod, false)
	}
}

// resume takes on a request whose wait has ended, unless its client has left.
func (w *world) resume(f *flight) {
	if f.state == queued {
		w.deciding = f
		w.proceed(f, f.exchange.WaitOnce(context.Background()))
	}
}

func (w *world) advance(by time.Duration) {
	if by > latest.Sub(w.clock.Now()) {
		w.fail(w.at, "Time runs out", "A scenario must end before the year %d.", latest.Year())
		return
	}
	w.clock.Advance(by)
}

func (w *world) finish(hold string, count int, h handler) {
	w.scope = func(f *flight) bool { return f.hold == hold }
	for _, f := range w.take(w.inScope(running), count, "running") {
		w.tally.last, w.tally.lastAllowed = f, f
		w.respond(f, h)
		w.clock.catchUp()
	}
}

// cancel has clients leave: first those that wait, then those that are being served.
func (w *world) cancel(hold string, count int) {
	w.scope = func(f *flight) bool { return f.hold == hold }
	gone, leave := context.WithCancel(context.Background())
	leave()
	for _, f := range w.take(slices.Concat(w.inScope(queued), w.inScope(running)), count, "open") {
		if f.state == queued {
			w.deciding = f
			f.exchange.Wait(gone)
		}
		f.release(0)
	}
	w.clock.catchUp()
}

// take returns the first count of some open requests, or all for 0.
func (w *world) take(flights []*flight, count int, state string) []*flight {
	if len(flights) < max(count, 1) {
		w.fail(w.at, "Too few requests", "%s: got %d, want at least %d.", state, len(flights), max(count, 1))
		return nil
	}
	return flights[:cmp.Or(count, len(flights))]
}

func (w *world) reload(config core.Config) {
	if err := w.engine.Reload(config); err != nil {
		w.fail(w.at, "Reload refused", "%v", err)
	}
	w.clock.catchUp()
}
