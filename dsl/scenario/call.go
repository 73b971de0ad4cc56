package scenario

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// This file does for one request what an adapter and a handler would.

type state uint8

const (
	ended state = iota
	queued
	running
)

// call is one request on its way through the mounts and the handler.
type call struct {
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

// enter has the next mount decide a request.
func (w *world) enter(c *call) driver.Outcome {
	mount := c.ahead[0]
	w.deciding, c.ahead = c, c.ahead[1:]
	return mount.Decide(&c.exchange, c.request)
}

// proceed takes a request on from a mount's outcome, to its answer or into a queue.
func (w *world) proceed(c *call, outcome driver.Outcome) {
	x, t := &c.exchange, w.tallyFor(c)
	if outcome == driver.Queued {
		c.state = queued
		x.OnReady(func() { w.clock.soon(func() { w.resume(c) }) })
		return
	}
	c.waited += x.Waited()
	x.SetHeaders(c.header)
	if hold := x.Hold(); hold != nil {
		c.holds = append(c.holds, hold)
	}
	if outcome == driver.Admitted && len(c.ahead) > 0 {
		w.proceed(c, w.enter(c))
		return
	}
	t.last = c
	switch outcome {
	case driver.Admitted:
		t.allowed++
		t.lastAllowed = c
		c.state, c.status = running, cmp.Or(c.handler.status, http.StatusOK)
		if c.hold == "" {
			w.respond(c, handler{})
		}
		return
	case driver.Refused:
		rejection := x.Rejection()
		t.refused++
		t.lastRefused, c.reason = c, rejection.Reason
		for _, policy := range rejection.Policies {
			t.refusedBy[policy]++
		}
	default:
		t.failed++
		t.lastFailed = c
	}
	c.status = x.Status()
	c.release(c.status)
}

// respond runs the rest of a request's handler, with what a finish block adds to it.
func (w *world) respond(c *call, more handler) {
	admission := c.exchange.Admission()
	for _, r := range slices.Concat(c.handler.reports, more.reports) {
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
	c.status = cmp.Or(more.status, c.status)
	c.release(c.status)
}

func (c *call) release(status int) {
	c.state = ended
	for _, hold := range slices.Backward(c.holds) {
		hold.FinishPreflight(status, !c.handler.ignoresMethod, false)
	}
}

// resume takes on a request whose wait has ended, unless its client has left.
func (w *world) resume(c *call) {
	if c.state == queued {
		w.deciding = c
		w.proceed(c, c.exchange.WaitOnce(context.Background()))
	}
}
