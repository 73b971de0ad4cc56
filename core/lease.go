package core

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/core/internal/decide"
)

// RefusedError is a Limiter's refusal.
type RefusedError struct {
	Policy string
	Reason Reason
	// RetryAfter is the wait after which the same call would succeed, if nobody
	// else came. It is a second for concurrency, and 0 for NeverFits.
	RetryAfter time.Duration
}

func (e *RefusedError) Error() string {
	if e.Reason == NeverFits {
		return fmt.Sprintf("penstock: refused by policy %q: the cost is over the whole limit", e.Policy)
	}
	return fmt.Sprintf("penstock: refused by policy %q (%s): retry after %v", e.Policy, e.Reason, e.RetryAfter)
}

// Lease is a Limiter's answer, and the permits if it was yes. It is safe for concurrent use.
type Lease struct {
	decider *decide.Decider
	charge  [1]decide.Charge
	// err is why there is no answer.
	err   error
	ended atomic.Bool
}

func (l *Lease) refused() bool { return l.err == nil && l.charge[0].Reason != decide.NotRefused }

// Allowed reports whether to go ahead.
func (l *Lease) Allowed() bool { return l.err == nil && !l.refused() }

// Remaining is the permits that the key had left after the answer.
func (l *Lease) Remaining() int64 {
	if l.err != nil {
		return 0
	}
	return l.charge[0].Remaining()
}

// RetryAfter is RefusedError.RetryAfter, or 0 if the call was not refused.
func (l *Lease) RetryAfter() time.Duration {
	if !l.refused() {
		return 0
	}
	wait, _ := decide.RetryAfter(l.charge[:])
	return wait
}

// Err is nil if the lease is allowed. Otherwise it is a *RefusedError, the
// context's error, an ErrStoreUnavailable, or says that n was below 1.
func (l *Lease) Err() error {
	if !l.refused() {
		return l.err
	}
	c := &l.charge[0]
	return &RefusedError{c.Policy.Name, Reason(c.Reason.String()), l.RetryAfter()}
}

// Settle corrects the permits taken to what the work really cost: less is given
// back, more is kept as debt. Only the first call counts. It does nothing for
// concurrency, or for a lease that is not allowed.
func (l *Lease) Settle(cost int64) error {
	if cost < 0 {
		return fmt.Errorf("penstock: cannot settle at the negative cost %d", cost)
	}
	if c := &l.charge[0]; !c.Taken() || !c.Policy.CountsOverTime() {
		return nil
	}
	return l.end(cost)
}

// Release gives back concurrency permits. For other algorithms, and a second time, it does nothing.
func (l *Lease) Release() {
	if c := &l.charge[0]; c.Taken() && !c.Policy.CountsOverTime() {
		_ = l.end(0) // logged; the store's lease on the permit runs out
	}
}

func (l *Lease) end(actual int64) error {
	if !l.ended.CompareAndSwap(false, true) {
		return nil
	}
	return l.decider.Settle(&l.charge[0], actual)
}
