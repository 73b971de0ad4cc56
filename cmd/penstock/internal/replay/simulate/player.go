package simulate

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/accesslog"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// watcher keeps the figures of one engine.
type watcher interface {
	// decided is called for each policy of a request, and concluded after them.
	decided(d core.Decision)
	// concluded may return a function, to be called when an admitted request's response has ended.
	concluded(e *accesslog.Entry, x *driver.Exchange, outcome driver.Outcome) (ended func())
}

// player sends entries through an engine, on their own clock and on one goroutine.
type player struct {
	timers  *core.ManualClock
	engine  *core.Engine
	mount   *driver.Mount
	watcher watcher
	extras  []accesslog.Extra
	now     int64

	idle []*call
	// open counts the requests that are waiting or running.
	open int
	// due is work for the present instant, put off until the engine's call has returned.
	due []func()
	// chores are the engine's sweeps of idle keys, put off until choresEvery more requests have been played.
	chores              []func()
	choresEvery, played int
	// warmth only keeps the compiler from dropping reads.
	warmth int
	_      cpu.CacheLinePad // the other player is next in memory, and on another core
}

// call is a request on its way through the engine.
type call struct {
	driver.Exchange
	request
}

func newPlayer(cfg core.Config, extras []accesslog.Extra, start int64, w watcher, waited func(core.Decision)) (*player, error) {
	p := &player{timers: core.NewManualClock(time.Unix(0, start)), watcher: w, extras: extras, now: start}
	// A few seconds of the log pass in microseconds, so sweeps by its clock would take most of
	// the run. They change no decision, as long as idle keys stay a small part of max_keys.
	p.choresEvery = 4 << 10
	for _, policy := range cfg.Policies {
		if policy.MaxKeys > 0 {
			p.choresEvery = min(p.choresEvery, int(policy.MaxKeys/50))
		}
	}
	cfg.Headers = core.NoHeaders // nobody reads them
	var err error
	p.engine, err = core.New(atCeilings(cfg), core.WithClock(p), core.InMemory(), core.WithLogger(slog.New(slog.DiscardHandler)),
		core.WithObserver(core.Observer{Decided: w.decided, Waited: waited}))
	if err != nil {
		return nil, err
	}
	p.mount, err = driver.NewMount(p.engine, driver.MountConfig{Identity: true})
	return p, err
}

// Now is for the engine. It needs no lock, unlike the ManualClock's.
func (p *player) Now() time.Time { return time.Unix(0, p.now) }

func (p *player) advanceTo(instant int64) {
	p.timers.Advance(time.Duration(instant - p.now))
	p.now = instant
}

// At has the waiters that a timer frees go on at the timer's own instant.
func (p *player) At(t time.Time, f func()) (stop func()) {
	if !t.After(p.Now()) { // a ManualClock would start a goroutine
		p.due = append(p.due, f)
		return func() {}
	}
	return p.timers.At(t, func() {
		p.now = t.UnixNano()
		if p.open == 0 && p.choresEvery > 0 { // no request can be waiting for this timer
			p.chores = append(p.chores, f)
			return
		}
		f()
		p.resume()
	})
}

func (p *player) playAll(entries []*accesslog.Entry) {
	// Sorting has scattered the entries in memory. Touched in one tight loop,
	// they come into the cache side by side rather than one after another.
	for _, e := range entries {
		p.warmth += int(e.Time) + len(e.Host) + e.Status + int(e.Method[0]) + int(e.Target[len(e.Target)-1])
	}
	for _, e := range entries {
		p.play(e)
		if p.played >= p.choresEvery {
			p.due, p.chores, p.played = append(p.due, p.chores...), p.chores[:0], 0
			p.resume()
		}
	}
}

func (p *player) play(e *accesslog.Entry) {
	p.played++
	if e.Time > p.now {
		p.advanceTo(e.Time)
	}
	if len(p.idle) == 0 {
		p.idle = append(p.idle, &call{request: request{extras: p.extras}})
	}
	c := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	c.Reset()
	c.entry = e
	if outcome := p.mount.Decide(&c.Exchange, &c.request); outcome != driver.Queued {
		p.conclude(c, outcome)
	} else {
		p.open++
		c.OnReady(func() {
			p.due = append(p.due, func() {
				p.open--
				p.conclude(c, c.Wait(context.Background()))
			})
		})
	}
	p.resume()
}

func (p *player) resume() {
	for len(p.due) > 0 {
		next := p.due[0]
		p.due = p.due[1:]
		next()
	}
}

func (p *player) conclude(c *call, outcome driver.Outcome) {
	e := c.entry
	ended := p.watcher.concluded(e, &c.Exchange, outcome)
	p.idle = append(p.idle, c)
	hold := c.Hold()
	if hold == nil {
		return
	}
	if e.Duration == 0 {
		finish(hold, e, ended)
		return
	}
	p.open++
	p.At(p.Now().Add(time.Duration(e.Duration)), func() {
		p.open--
		finish(hold, e, ended)
	})
}

func finish(hold *driver.Hold, e *accesslog.Entry, ended func()) {
	switch {
	case isPreflight(e):
		hold.FinishPreflight(e.Status, true, false)
	case e.Status == http.StatusTooManyRequests:
		// An earlier limiter answered, so what the handler would have said is unknown.
		hold.Finish(unknownStatus)
	default:
		hold.Finish(e.Status)
	}
	if ended != nil {
		ended()
	}
}

const unknownStatus = 0

// close lets time pass until every request has ended.
func (p *player) close() {
	for p.open > 0 {
		p.advanceTo(p.now + int64(time.Minute))
	}
	p.engine.Close()
}
