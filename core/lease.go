package core

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/core/internal/decide"
)

// RefusedError is the refusal of a Limiter's call, of Engine.Acquire, or of an outgoing call.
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

// Lease is the answer of a Limiter or of Engine.Acquire, and the permits if it was yes. It is safe for concurrent use.
type Lease struct {
	decider *decide.Decider
	// A Limiter's one charge needs no allocation. Acquire's are in several.
	charge  [1]decide.Charge
	several []decide.Charge
	// err is why there is no answer.
	err     error
	allowed bool
	// mayHoldPermits is false if there is certainly nothing to release.
	mayHoldPermits    bool
	settled, released atomic.Bool
}

// checkAsk returns the reason not to ask for n permits at all, or nil.
func checkAsk(ctx context.Context, n int64) error {
	if n < 1 {
		return fmt.Errorf("penstock: cannot take %d permits: ask for at least 1", n)
	}
	return ctx.Err()
}

// charges is empty if there is no answer, or if no policy counts the caller.
func (l *Lease) charges() []decide.Charge {
	switch {
	case l.err != nil:
		return nil
	case l.charge[0].Policy != nil:
		return l.charge[:]
	}
	return l.several
}

// Allowed reports whether to go ahead.
func (l *Lease) Allowed() bool { return l.allowed }

// Limit is the caller's limit. Of several policies, Limit, Remaining and ResetAt describe the one
// that refused, or else the one with least left. All three are zero if no policy counts the caller.
func (l *Lease) Limit() int64 {
	if c := decide.Tightest(l.charges()); c != nil {
		return c.Limit
	}
	return 0
}

// Remaining is the permits that were left after the answer.
func (l *Lease) Remaining() int64 {
	if c := decide.Tightest(l.charges()); c != nil {
		return c.Remaining()
	}
	return 0
}

// ResetAt is when the whole limit is back. It is zero for concurrency.
func (l *Lease) ResetAt() time.Time {
	c := decide.Tightest(l.charges())
	if c == nil || !c.Policy.CountsOverTime() || c.Policy.Idle {
		return time.Time{}
	}
	return l.decider.Clock.FromUnix(c.ResetAt(l.decider.Clock))
}

// RetryAfter is RefusedError.RetryAfter, or 0 if the call was not refused.
func (l *Lease) RetryAfter() time.Duration {
	if l.Allowed() {
		return 0
	}
	wait, _ := decide.RetryAfter(l.charges())
	return wait
}

// Err is nil if the lease is allowed. Otherwise it is a *RefusedError, the
// context's error, an ErrStoreUnavailable, or says what was wrong with the call.
func (l *Lease) Err() error {
	c := decide.Culprit(l.charges())
	if c == nil {
		return l.err
	}
	return &RefusedError{c.Policy.Name, Reason(c.Reason.String()), l.RetryAfter()}
}

// Settle corrects the permits taken from each policy to what the work really cost: less
// is given back, more is kept as debt. Only the first call counts. It does nothing for
// concurrency, or for a lease that is not allowed.
func (l *Lease) Settle(cost int64) (err error) {
	if cost < 0 {
		return fmt.Errorf("penstock: cannot settle at the negative cost %d", cost)
	}
	if l.settled.Swap(true) {
		return nil
	}
	charges := l.charges()
	for i := range charges {
		if c := &charges[i]; c.Unsettled() && c.Policy.CountsOverTime() {
			err = cmp.Or(err, l.decider.Settle(c, cost))
		}
	}
	return err
}

// Release gives back concurrency permits. For other algorithms, and a second time, it does nothing.
func (l *Lease) Release() {
	if l.mayHoldPermits {
		l.release()
	}
}

func (l *Lease) release() {
	if l.released.Swap(true) {
		return
	}
	charges := l.charges()
	for i := range charges {
		if c := &charges[i]; c.Taken() && !c.Policy.CountsOverTime() {
			_ = l.decider.Settle(c, 0) // logged; the store's lease on the permit runs out
		}
	}
}
