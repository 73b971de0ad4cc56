package core

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/penstock-go/penstock/core/internal/bodyfield"
	"github.com/penstock-go/penstock/core/store"
)

// Outcome is what an adapter has to do with a request.
type Outcome uint8

const (
	// Admitted requests get the Exchange's Headers and go on to the handler.
	Admitted Outcome = iota
	// Queued requests need a call of Exchange.Wait.
	Queued
	// Refused requests get the Exchange's Status, Headers and Body, unless the
	// program has its own handler for the Rejection.
	Refused
	// Failed requests always get the Exchange's Status, Headers and Body: their
	// body is ambiguous, the store is down, or they left the queue.
	Failed
)

// statusClientClosed is nginx's code for a client that left, which only logs will see.
const statusClientClosed = 499

// Exchange is the engine's side of one HTTP request, through all the mounts that
// it passes. Only the author of an adapter needs it. The zero value is ready, and
// can serve the next request after Reset; it is not safe for concurrent use.
type Exchange struct {
	ticket
	view view
	bound
	// joined is room for bindings that are none of the plan's own lists.
	joined []*binding
	keys   []byte
	// earlier holds what earlier mounts have charged.
	earlier []record
	// The first resumedRecords of them came from the Trail resumed.
	resumed        *Trail
	resumedRecords int

	admission *Admission
	hold      *Hold
	reply     reply
}

// Decide applies the mount's policies to a request, except those that an earlier
// mount has charged it for.
func (m *Mount) Decide(x *Exchange, r Request) Outcome {
	if len(x.claims) > 0 && x.verdict == granted {
		x.earlier = appendRecords(x.earlier, x.claims)
	}
	if x.engine != m.engine {
		x.view.identity = Identity{} // another engine has its own idea of who is calling
	}
	x.begin(m.engine, m.engine.plan.Load(), true)
	x.view.begin(m, x.plan, r)
	return x.evaluate()
}

func (x *Exchange) evaluate() Outcome {
	v := &x.view
	x.claims, x.request, x.hold = x.claims[:0], v, nil
	x.reply.reset()
	if x.plan.config.Disabled {
		x.bound = bound{exempt: true}
	} else {
		x.bind()
	}
	bodyNeeded := false
	for _, b := range x.bindings {
		if !x.enforces(b.policy) {
			continue
		}
		if b.readsBody {
			bodyNeeded = true
		} else {
			x.stake(b)
		}
	}
	if bodyNeeded && v.untrusted == nil && !x.stakeWithBody() {
		return x.conclude()
	}
	switch {
	case v.untrusted != nil:
		return x.fail(v.untrusted.Status, v.untrusted.Detail, "")
	case len(x.claims) == 1 && x.waiter == nil && !bodyNeeded && x.engine.decideAlone(&x.claims[0], true):
		if c := &x.claims[0]; c.reason != "" {
			x.verdict, x.culprit, x.retryAfter = refused, 0, c.wait
		}
		x.reportIfWatched()
	case len(x.claims) > 0 && x.decide():
		return Queued
	}
	return x.conclude()
}

// stakeWithBody first asks the policies that need no body, so that a caller
// whom they refuse cannot make the engine read one. It reports whether they agree.
func (x *Exchange) stakeWithBody() bool {
	if len(x.claims) > 0 {
		if x.attempt(store.Check, false); x.verdict == refused || x.verdict == unavailable {
			x.reportIfWatched()
			return false
		}
	}
	for _, b := range x.bindings {
		if b.readsBody && x.enforces(b.policy) {
			x.stake(b)
		}
	}
	x.verdict = granted
	return true
}

// OnReady has f called once, as soon as WaitOnce would no longer block. It is for
// callers that keep many Queued requests on one goroutine. f must not call the engine.
func (x *Exchange) OnReady(f func()) { x.engine.room.Notify(x.waiter, f) }

// Wait blocks until a Queued request is decided or ctx ends, which it should when the client leaves.
func (x *Exchange) Wait(ctx context.Context) Outcome {
	for {
		if outcome := x.WaitOnce(ctx); outcome != Queued {
			return outcome
		}
	}
}

// WaitOnce is Wait, but returns Queued if a reload has the request decided anew, and it must wait again.
func (x *Exchange) WaitOnce(ctx context.Context) Outcome {
	switch x.await(ctx); {
	case x.verdict == outdated:
		x.plan, x.verdict = x.engine.plan.Load(), granted
		x.view.plan, x.view.hasMatches, x.view.bound = x.plan, false, nil
		return x.evaluate()
	case x.verdict != cancelled:
		return x.conclude()
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return x.fail(http.StatusServiceUnavailable, "The request ran out of time while it waited.", "")
	}
	return x.fail(statusClientClosed, "The request was cancelled while it waited.", "")
}

// Waited is the time that the request spent in the latest mount's queues.
func (x *Exchange) Waited() time.Duration { return x.waited }

// Route is the narrowest pattern that the request matches, or "". It needs the Request to be still valid.
func (x *Exchange) Route() string { return x.view.route() }

func (x *Exchange) conclude() Outcome {
	switch x.verdict {
	case refused:
		x.reject()
		return Refused
	case unavailable:
		return x.fail(http.StatusServiceUnavailable, "The rate limiter cannot reach its store.", "1")
	}
	x.describeQuota()
	if x.plan.holds || x.view.mount.config.Admission || x.admission != nil || x.view.hasIdentity {
		x.admit()
	}
	return Admitted
}

// Admission is what the handler may be given, or nil. Every method of a nil Admission returns an error.
func (x *Exchange) Admission() *Admission { return x.admission }

// Hold is what the latest mount has to finish when the response ends, or nil.
func (x *Exchange) Hold() *Hold { return x.hold }

// Reset readies the Exchange for another request. Admissions, Holds and Trails stay valid.
func (x *Exchange) Reset() {
	x.claims, x.earlier, x.keys = x.claims[:0], x.earlier[:0], x.keys[:0]
	x.admission, x.hold, x.resumed, x.resumedRecords = nil, nil, nil, 0
	if cap(x.keys) > 4096 { // one long key must not make every pooled Exchange large
		x.keys = nil
	}
	if v := &x.view; v.hasIdentity || v.hasBody || v.identity.isKnown() {
		v.identity, v.body = Identity{}, bodyfield.Fields{}
	}
	if x.stripe == 0 {
		x.stripe = rand.Uint64()
	}
}
