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
	open []*call
	// deciding is the request that the engine is telling its observer about.
	deciding *call

	at    hcl.Range // the step's
	scope func(*call) bool
	tally *tally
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
		w.play(step)
		if w.report.Failed() {
			return w.report.Diagnostics()
		}
	}
	return nil
}

// close gives back the permits that are still out, as a store may outlive the run.
func (w *world) close() {
	_ = w.engine.Close() // always nil
	for _, c := range w.open {
		c.release(0)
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
	w.at, w.scope = s.at, func(*call) bool { return true }
	w.tally = newTally()
	w.tally.budgets = w.budgets
	s.act(w)
	if w.report.Failed() {
		return
	}
	t := w.tally
	w.open = slices.DeleteFunc(w.open, func(c *call) bool { return c.state == ended })
	t.queued, t.running = int64(len(w.inScope(queued))), int64(len(w.inScope(running)))
	for _, check := range s.checks {
		if got := check.got(t); got != check.want {
			w.fail(check.at, "Unexpected result", "%s: got %s, want %s. In this step: %s.", check.name, got, check.want, t)
		}
	}
	// Such a request was never counted, so refused = 0 would hold and prove nothing.
	if c := t.lastFailed; c != nil && !s.expectsFailures {
		var problem struct{ Detail string }
		_ = json.Unmarshal(c.exchange.Body(), &problem) // the engine's own JSON
		w.fail(s.at, "Request failed", "It was answered with %d: %s If that is right, expect failed = %d.", c.status, problem.Detail, t.failed)
	}
}

func (w *world) inScope(s state) []*call {
	return slices.DeleteFunc(slices.Clone(w.open), func(c *call) bool { return c.state != s || !w.scope(c) })
}

// tallyFor returns the step's tally, or one that nobody reads for a request outside its scope.
func (w *world) tallyFor(c *call) *tally {
	if w.scope(c) {
		return w.tally
	}
	return newTally()
}

func (w *world) observe(d core.Decision) {
	c := w.deciding
	if d.Cost > 0 {
		c.counted = append(c.counted, d.Policy)
	}
	c.tiers[d.Policy] = d.Tier
	if d.Result == core.ResultShadowRefused {
		w.tallyFor(c).shadowRefused[d.Policy]++
	}
}

func (w *world) send(b *batch) {
	w.scope = func(c *call) bool { return c.batch == b }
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
		c := &call{batch: b, request: request, ahead: mounts, header: make(http.Header), tiers: make(map[string]string)}
		w.proceed(c, w.enter(c))
		if c.state != ended {
			w.open = append(w.open, c)
		}
		w.clock.catchUp()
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
	w.scope = func(c *call) bool { return c.hold == hold }
	for _, c := range w.take(w.inScope(running), count, "running") {
		w.tally.last, w.tally.lastAllowed = c, c
		w.respond(c, h)
		w.clock.catchUp()
	}
}

// cancel has clients leave: first those that wait, then those that are being served.
func (w *world) cancel(hold string, count int) {
	w.scope = func(c *call) bool { return c.hold == hold }
	gone, leave := context.WithCancel(context.Background())
	leave()
	for _, c := range w.take(slices.Concat(w.inScope(queued), w.inScope(running)), count, "open") {
		if c.state == queued {
			w.deciding = c
			c.exchange.Wait(gone)
		}
		c.release(0)
	}
	w.clock.catchUp()
}

// take returns the first count of some open requests, or all for 0.
func (w *world) take(calls []*call, count int, state string) []*call {
	if len(calls) < max(count, 1) {
		w.fail(w.at, "Too few requests", "%s: got %d, want at least %d.", state, len(calls), max(count, 1))
		return nil
	}
	return calls[:cmp.Or(count, len(calls))]
}

func (w *world) reload(config core.Config) {
	if err := w.engine.Reload(config); err != nil {
		w.fail(w.at, "Reload refused", "%v", err)
	}
	w.clock.catchUp()
}
