package core

import (
	"slices"
	"time"

	"github.com/penstock-go/penstock/core/internal/expr"
)

// Observer is told what an engine does. A nil function costs nothing. The others
// are called on the request's path, from many goroutines, so they must be quick.
type Observer struct {
	// Decided is called for each policy that has a Result for a request.
	Decided func(Decision)
	// Refused is Decided for ResultRefused and ResultShadowRefused alone.
	Refused func(Decision)
	// Waited is Decided for the policy in whose queue a request waited last.
	Waited func(Decision)
	// StoreCalled is called after each call of the store.
	StoreCalled func(took time.Duration, err error)
}

// Decision is what one policy made of one request.
type Decision struct {
	Policy, Tier string
	Result       Result
	// Reason is why the policy refused, or would have.
	Reason Reason
	// Used is the key's use after the decision.
	Limit, Cost, Used int64
	// Waited is the request's whole time in queues.
	Waited time.Duration

	ticket *ticket
	policy *policy
}

// Caller returns the values that the policy's key and tiers read, which lead back
// to the budget through Engine.Budget. It works only while the Observer is being called.
func (d Decision) Caller() Caller { return d.ticket.caller(d.policy) }

// Key describes the budget that the request used. It works only while the Observer is being called.
func (d Decision) Key() []KeyPart { return d.ticket.keyParts(d.policy) }

// AppendKey appends bytes that are equal for the same budget of the policy, in any
// engine. It works only while the Observer is being called.
func (d Decision) AppendKey(key []byte) []byte {
	t := d.ticket
	if t.request == nil {
		return expr.AppendLimiterKey(key, string(t.limiterKey))
	}
	t.focus(d.policy)
	return d.policy.key.AppendKey(key, t.request, t.plan.ipv6Prefix)
}

// Observe adds an observer, until stop is called.
func (e *Engine) Observe(observer Observer) (stop func()) {
	e.editObservers(func(all []*Observer) []*Observer { return append(all, &observer) })
	e.watched.Store(true)
	return func() {
		e.editObservers(func(all []*Observer) []*Observer {
			return slices.DeleteFunc(all, func(o *Observer) bool { return o == &observer })
		})
	}
}

func (e *Engine) editObservers(edit func([]*Observer) []*Observer) {
	e.mu.Lock()
	defer e.mu.Unlock()
	all := edit(slices.Clone(e.observing()))
	e.observers.Store(&all)
	e.decisionsObserved.Store(slices.ContainsFunc(all, func(o *Observer) bool { return o.Decided != nil }))
}

func (e *Engine) observing() []*Observer {
	if all := e.observers.Load(); all != nil {
		return *all
	}
	return nil
}

func (t *ticket) reportIfWatched() {
	if t.engine.watched.Load() {
		t.report()
	}
}

// report tells the metrics and the observers how a ticket ended.
func (t *ticket) report() {
	e := t.engine
	for i := range t.claims {
		c := &t.claims[i]
		waitedHere := t.waiter != nil && i == t.waitsFor
		if result, ok := t.resultOf(c, waitedHere); ok {
			e.tally(c, t.stripe, result)
			if result != ResultAdmitted || waitedHere || e.decisionsObserved.Load() {
				t.tell(c, result, waitedHere)
			}
		}
	}
}

func (t *ticket) tell(c *claim, result Result, waitedHere bool) {
	returned := false
	defer func() {
		if !returned { // an observer panicked, and nobody else will release the permits
			t.giveBack()
		}
	}()
	for _, o := range t.engine.observing() {
		if o.Decided != nil {
			o.Decided(t.decision(c, result))
		}
		if o.Refused != nil && (result == ResultRefused || result == ResultShadowRefused) {
			o.Refused(t.decision(c, result))
		}
		if o.Waited != nil && waitedHere {
			o.Waited(t.decision(c, result))
		}
	}
	returned = true
}

func (t *ticket) resultOf(c *claim, waitedHere bool) (Result, bool) {
	switch {
	case t.verdict == cancelled:
		return ResultCancelled, waitedHere
	case t.verdict == unavailable:
		return ResultUnavailable, c.failsClosed()
	case c.Shadow && !c.Fits:
		return ResultShadowRefused, true
	case t.verdict == refused:
		return ResultRefused, c.reason != ""
	}
	return ResultAdmitted, true
}

func (t *ticket) decision(c *claim, result Result) Decision {
	d := Decision{
		Policy: c.policy.name, Tier: c.tier.name, Result: result, Reason: c.reason,
		Limit: c.Limit, Cost: c.Cost, Used: c.Used, Waited: t.waited, ticket: t, policy: c.policy,
	}
	if result == ResultShadowRefused {
		d.Reason = c.shortfall()
	}
	return d
}
