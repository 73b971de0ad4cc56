package decide

import (
	"time"

	"github.com/penstock-go/penstock/core/internal/timeline"
	"github.com/penstock-go/penstock/core/store"
)

// A charge's quota is three numbers, as they stand after the decision: its
// Limit, what is Remaining, and the reset. Durations are in nanoseconds.

// Advertised reports whether callers may be told the quota.
func (c *Charge) Advertised() bool {
	return c.Policy.Horizon != store.NoHorizon && c.place != nowhere && !c.Preflight
}

// Supersede keeps a free charge out of the quota headers, as a later mount charges its policy in earnest.
func (c *Charge) Supersede() { c.place = nowhere }

// Remaining is what the key could take now. That is nothing during a ban, or behind waiters.
func (c *Charge) Remaining() int64 {
	if c.banLeft > 0 || (c.blocked && c.Fits) {
		return 0
	}
	return max(c.Limit-c.Used, 0)
}

// ResetIn is the time from the decision until the policy's Horizon. A ban or a queue puts it off.
func (c *Charge) ResetIn() int64 {
	// The horizon UntilMore is about one more permit, which may come before the whole cost fits.
	putOff := c.Fits || c.Policy.Horizon == store.UntilFull || !c.Policy.CountsOverTime()
	if c.blocked && c.wait != store.Never && putOff {
		return max(c.UntilHorizon, c.wait)
	}
	return max(c.UntilHorizon, c.banLeft)
}

// ResetAt is the end of ResetIn, in Unix nanoseconds. Under a calendar, a budget
// with no use gives the end of the period, which is the date that its owner wants to see.
func (c *Charge) ResetAt(clock *timeline.Timeline) int64 {
	resetIn := c.ResetIn()
	at := clock.Unix(c.at) + resetIn
	switch {
	case c.Tier.Rule.Calendar == nil:
	case resetIn == 0:
		return c.Tier.Rule.FreshEnd(clock.Wall(c.at))
	case resetIn == c.UntilHorizon:
		// A calendar's wait was measured on the wall's clock or the store's, a
		// moment apart from ours. But it is known where in a minute its periods end.
		return c.Tier.Rule.PeriodEnd(c.Receipt.At, at)
	}
	return at
}

// Span is the time in which the limit may be used once.
func (c *Charge) Span() int64 { return c.Tier.Rule.Span(c.Limit, c.at) }

// Culprit returns the charge that refuses a refused request with the longest wait.
func Culprit(charges []Charge) *Charge {
	var culprit *Charge
	for i := range charges {
		c := &charges[i]
		if c.Reason != NotRefused && (culprit == nil || c.wait > culprit.wait) {
			culprit = c
		}
	}
	return culprit
}

// Tightest returns the Culprit, or else the charge with least left, or nil. A policy
// that counts over time comes before concurrency, and one that is enforced before a shadow.
func Tightest(charges []Charge) *Charge {
	if culprit := Culprit(charges); culprit != nil {
		return culprit
	}
	var tightest *Charge
	for i := range charges {
		if c := &charges[i]; tightest == nil || c.tighterThan(tightest) {
			tightest = c
		}
	}
	return tightest
}

func (c *Charge) tighterThan(other *Charge) bool {
	switch {
	case c.Policy.Shadow != other.Policy.Shadow:
		return other.Policy.Shadow
	case c.Policy.CountsOverTime() != other.Policy.CountsOverTime():
		return c.Policy.CountsOverTime()
	}
	return c.Remaining() < other.Remaining()
}

// RetryAfter is the wait after which a refused request would pass, if nobody else came.
// It is 0, and possible is false, if the request can never fit.
func RetryAfter(charges []Charge) (wait time.Duration, possible bool) {
	var longest int64
	for i := range charges {
		if charges[i].blocked {
			longest = max(longest, charges[i].wait)
		}
	}
	if longest == store.Never {
		return 0, false
	}
	return time.Duration(longest), true
}

// Refusing names the policies that refuse a request.
func Refusing(charges []Charge) (names []string) {
	for i := range charges {
		if charges[i].Reason != NotRefused {
			names = append(names, charges[i].Policy.Name)
		}
	}
	return names
}
