package core

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/request"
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

	policy *plan.Policy
	// request is nil for a Limiter's call, which has a key instead.
	request    *request.Reader
	limiterKey string
}

// Caller returns the values that the policy's key and tiers read, which lead back
// to the budget through Engine.Budget. It works only while the Observer is being called.
func (d Decision) Caller() Caller {
	if d.request == nil {
		return Caller{LimiterKey: d.limiterKey}
	}
	return Caller(d.request.Caller(d.policy))
}

// Key describes the budget that the request used. It works only while the Observer is being called.
func (d Decision) Key() []KeyPart {
	if d.request == nil {
		return []KeyPart{{Text: d.limiterKey}}
	}
	return publicKey(d.request.KeyParts(d.policy))
}

// AppendKey appends bytes that are equal for the same budget of the policy, in any
// engine. It works only while the Observer is being called.
func (d Decision) AppendKey(key []byte) []byte {
	if d.request == nil {
		return expr.AppendLimiterKey(key, d.limiterKey)
	}
	return d.request.AppendKey(key, d.policy)
}

// Usage is one charge whose cost is final. See [OnUsage].
type Usage struct {
	Policy, Tier string
	// Key is empty for Everyone.
	Key []KeyPart
	// Cost is the permits used, and Overage the part of them that lies past the limit.
	Cost, Overage int64
	// Correction marks an event that amends earlier ones: after a late Settle, or once a store
	// that failed has the whole count. Cost and Overage are then what to add, and may be negative.
	Correction bool
	At         time.Time
	// PeriodEnd is the end of the period in which the request was admitted, and so says which
	// invoice the charge belongs on. It is zero unless the policy has a calendar.
	PeriodEnd time.Time
}

// Threshold says that a key's use has reached a percentage of its limit. See [OnThreshold].
type Threshold struct {
	Policy, Tier string
	// Key is empty for Everyone.
	Key         []KeyPart
	Percent     int
	Limit, Used int64
	At          time.Time
	// PeriodEnd is when the period ends. It is zero unless the policy has a calendar.
	PeriodEnd time.Time
}

// listeners has a function for each kind of event that the program asked for.
func (o *options) listeners() (listeners decide.Listeners) {
	if len(o.onUsage) > 0 {
		listeners.Usage = func(u decide.Usage) {
			for _, f := range o.onUsage {
				f(Usage{
					Policy: u.Policy, Tier: u.Tier, Key: publicKey(u.Key), At: u.At, PeriodEnd: u.PeriodEnd,
					Cost: u.Cost, Overage: u.Overage, Correction: u.Correction,
				})
			}
		}
	}
	if len(o.onThreshold) > 0 {
		listeners.Threshold = func(t decide.Threshold) {
			for _, f := range o.onThreshold {
				f(Threshold{
					Policy: t.Policy, Tier: t.Tier, Key: publicKey(t.Key), At: t.At, PeriodEnd: t.PeriodEnd,
					Percent: t.Percent, Limit: t.Limit, Used: t.Used,
				})
			}
		}
	}
	return listeners
}

// watchers are those who want to hear of decisions.
type watchers struct {
	// any says that requests are counted for metrics, or that there has been an observer or a listener.
	any      atomic.Bool
	counting atomic.Bool
	// observers is replaced as a whole, under Engine.mu.
	observers atomic.Pointer[[]*Observer]
}

func (w *watchers) list() []*Observer {
	if all := w.observers.Load(); all != nil {
		return *all
	}
	return nil
}

// Observe adds an observer, until stop is called.
func (e *Engine) Observe(observer Observer) (stop func()) {
	e.editObservers(func(all []*Observer) []*Observer { return append(all, &observer) })
	e.watchers.any.Store(true)
	if observer.StoreCalled != nil {
		e.decider.OnStoreCall(e.watchers.storeCalled)
	}
	return func() {
		e.editObservers(func(all []*Observer) []*Observer {
			return slices.DeleteFunc(all, func(o *Observer) bool { return o == &observer })
		})
	}
}

func (e *Engine) editObservers(edit func([]*Observer) []*Observer) {
	e.mu.Lock()
	defer e.mu.Unlock()
	all := edit(slices.Clone(e.watchers.list()))
	e.watchers.observers.Store(&all)
}

func (w *watchers) storeCalled(took time.Duration, err error) {
	for _, o := range w.list() {
		if o.StoreCalled != nil {
			o.StoreCalled(took, err)
		}
	}
}

// report tells the metrics, the observers and the listeners how a request was decided. A
// Limiter's call has no reader, and a key instead.
func (e *Engine) report(decision *decide.Decision, charges []decide.Charge, reader *request.Reader, limiterKey string) {
	if e.watchers.any.Load() {
		e.reportEach(decision, charges, reader, limiterKey)
	}
}

func (e *Engine) reportEach(decision *decide.Decision, charges []decide.Charge, reader *request.Reader, limiterKey string) {
	if e.decider.Watched() {
		request.NoteSightings(e.decider, charges, reader, limiterKey)
	}
	for i := range charges {
		result, has := decision.Result(charges, i)
		if !has {
			continue
		}
		if e.watchers.counting.Load() {
			charges[i].Tally(result)
		}
		refused := result == decide.ResultRefused || result == decide.ResultShadowRefused
		waited := decision.Waiter.StoodIn(i)
		for _, o := range e.watchers.list() {
			if o.Decided == nil && (o.Refused == nil || !refused) && (o.Waited == nil || !waited) {
				continue
			}
			d := newDecision(&charges[i], result)
			d.Waited, d.request = decision.Waiter.Waited(), reader
			d.limiterKey = strings.Clone(limiterKey) // so that only an observed key has to be on the heap
			e.tell(o, &d, charges, refused, waited)
		}
	}
	e.decider.Account(charges)
}

func newDecision(c *decide.Charge, result decide.Result) Decision {
	reason := c.Reason
	if result == decide.ResultShadowRefused {
		reason = c.Shortfall()
	}
	return Decision{
		Policy: c.Policy.Name, Tier: c.Tier.Name, Result: Result(result), Reason: Reason(reason.String()),
		Limit: c.Limit, Cost: c.Cost, Used: c.Used, policy: c.Policy.Policy,
	}
}

// tell gives the request's permits back if the observer panics, as nobody else will then release them.
func (e *Engine) tell(o *Observer, d *Decision, charges []decide.Charge, refused, waited bool) {
	returned := false
	defer func() {
		if !returned {
			e.decider.GiveBack(charges)
		}
	}()
	if o.Decided != nil {
		o.Decided(*d)
	}
	if o.Refused != nil && refused {
		o.Refused(*d)
	}
	if o.Waited != nil && waited {
		o.Waited(*d)
	}
	returned = true
}
