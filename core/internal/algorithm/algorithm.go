// Package algorithm is the arithmetic of the four algorithms and of bans.
//
// Nothing here reads a clock or takes a lock. Instants are Unix nanoseconds,
// durations are nanoseconds, and every product is exact. A caller first brings a
// State up to date with Advance; the other methods expect that, unless they say otherwise.
package algorithm

import (
	"math"
	"math/bits"

	"github.com/penstock-go/penstock/core/internal/calendar"
)

// Kind names an algorithm.
type Kind uint8

// The algorithms.
const (
	FixedWindow Kind = iota + 1
	SlidingWindow
	TokenBucket
	Concurrency
)

// Names are those of the policy language, in the order of the kinds. They are part of every stored key.
var Names = [...]string{"fixed_window", "sliding_window", "token_bucket", "concurrency"}

func (k Kind) String() string { return Names[k-FixedWindow] }

const (
	// Never is the wait of a cost that exceeds the whole limit.
	Never int64 = math.MaxInt64
	// LongestWait is a century. It caps every other wait, so that an instant plus a wait cannot overflow.
	LongestWait int64 = 100 * 365 * 24 * 3600 * 1e9
	// MaxUse caps use and debt together, low enough for a float64 to hold it exactly.
	MaxUse int64 = 4e15
)

// Rule holds the numbers of one tier of a policy, except its limit, which may
// differ from one request to the next.
type Rule struct {
	// Budget names the counters that the rule works on. It stays the same for as
	// long as the policy keeps its counts, also if the policy is renamed.
	Budget string
	Kind   Kind
	// Window is the window, a calendar's average period, or a bucket's period.
	Window   int64
	Segments int64
	Refill   int64
	// SlowestRefill is the least Refill of any tier. It decides when a key may be forgotten.
	SlowestRefill int64
	// Rescaled is when a bucket's limit was last changed by an override, or 0. Use from
	// before then is cut to the limit, so that the change locks nobody out.
	Rescaled int64
	// Overage is the part of an operation's limit that lies past the one which callers are told.
	Overage  int64
	Calendar *calendar.Calendar
	// Anchored, unless it is nil, is Calendar with the start of its periods moved. New windows follow it.
	Anchored *calendar.Calendar
	Bans     []int64
	// MaxKeys bounds the keys of the policy that one process keeps in memory.
	MaxKeys int64
}

// State is one key's count. The zero State has nothing in use.
type State struct {
	// At is the start of a fixed window (but see anchor.go), the origin of a sliding
	// window's segments, or the instant up to which a bucket has been refilled.
	At int64
	// Used counts the permits that are not available, debt included.
	Used int64
	// Extra is a fixed window's debt, the number of a sliding window's Log, or
	// a bucket's progress towards its next token, in 1/Window of a token.
	Extra int64
}

// HasRoom reports whether cost fits under a limit. A cost of 0 always does.
func (s *State) HasRoom(limit, cost int64) bool { return cost <= max(limit-s.Used, 0) }

// Receipt says which permits a Take granted, so that a refund reaches no others.
type Receipt struct {
	// At is the start of the window or segment, or the bucket's instant.
	At int64
	// Used is a bucket's use just after the Take.
	Used int64
	// Resets is the key's Penalty.Resets at the Take.
	Resets int64
}

// Advance returns to s whatever has come back by now. An instant before the
// state's own returns nothing.
func (r *Rule) Advance(s *State, logs *Logs, limit, now int64) {
	switch r.Kind {
	case FixedWindow:
		if !r.Stands(s, now) {
			r.advanceFixed(s, limit, now)
		}
	case SlidingWindow:
		r.advanceSliding(s, logs, now)
	case TokenBucket:
		r.advanceBucket(s, limit, now)
	}
}

// Stands reports whether s is a fixed window that is still open. Advance has nothing to do for such a one.
func (r *Rule) Stands(s *State, now int64) bool {
	return r.Kind == FixedWindow && s.Used > 0 && r.Calendar == nil && now-s.At < r.Window
}

// Take charges cost, which the caller has found to fit.
func (r *Rule) Take(s *State, logs *Logs, cost, now int64) Receipt {
	if r.Kind == SlidingWindow {
		return r.takeSliding(s, logs, cost, now)
	}
	s.Used += cost
	return Receipt{At: s.At, Used: s.Used}
}

// Owe charges permits that were used without being asked for. What does not
// fit under the limit is debt.
func (r *Rule) Owe(s *State, logs *Logs, limit, permits, now int64) {
	permits = min(permits, MaxUse-s.Used)
	// Debt is paid as held permits come back, so at least one must be held.
	fits := min(permits, max(max(limit, 1)-s.Used, 0))
	if fits > 0 {
		r.Take(s, logs, fits, now)
	}
	debt := permits - fits
	switch {
	case debt == 0:
	case r.Kind == FixedWindow:
		s.Extra += debt
	case r.Kind == SlidingWindow:
		logs.open(s).Debt += debt
	}
	s.Used += debt
}

// Refund gives back permits of a Take, unless they have come back by
// themselves. It works on the state as it was stored, before Advance.
func (r *Rule) Refund(s *State, logs *Logs, receipt Receipt, permits, now int64) {
	switch r.Kind {
	case FixedWindow:
		r.refundFixed(s, receipt, permits, now)
	case SlidingWindow:
		r.refundSliding(s, logs, receipt, permits, now)
	case TokenBucket:
		r.refundBucket(s, receipt, permits)
	case Concurrency:
		s.Used -= min(permits, s.Used)
	}
}

// Wait is the time until cost fits. Concurrency cannot know, and says 0.
func (r *Rule) Wait(s *State, logs *Logs, limit, cost, now int64) int64 {
	if cost > limit {
		return Never
	}
	return r.Until(s, logs, limit, limit-cost, now)
}

// Until is the time until no more than target permits are in use.
func (r *Rule) Until(s *State, logs *Logs, limit, target, now int64) int64 {
	if s.Used <= target {
		return 0
	}
	switch r.Kind {
	case FixedWindow:
		if s.Extra > target {
			return min(r.debtPaidAt(s, limit, target)-now, LongestWait)
		}
		return min(r.WindowEnd(s.At)-now, LongestWait)
	case SlidingWindow:
		return r.untilSliding(s, logs, target, now)
	case TokenBucket:
		return r.untilBucket(s, target, now)
	}
	return 0
}

// Span is the time in which a limit may be used once: the window, the calendar's
// present period, or the time that an empty bucket takes to fill.
func (r *Rule) Span(limit, now int64) int64 {
	switch {
	case r.Kind == TokenBucket:
		span, _ := mulDiv(limit, r.Window, r.Refill-1, r.Refill)
		return min(span, LongestWait)
	case r.Calendar != nil:
		start, end := r.periods().Current(now)
		return end - start
	}
	return r.Window
}

// Slowest is the rule under which, with a limit of 0, use comes back no sooner
// than in any tier. A key with no use under it can be forgotten unnoticed.
func (r *Rule) Slowest() *Rule {
	slowest := *r
	slowest.Refill, slowest.Rescaled = r.SlowestRefill, 0
	return &slowest
}

// mulDiv returns (a*b + c) / d and its remainder, for a, b, c >= 0 and d > 0.
// A quotient too large for an int64 comes out as math.MaxInt64.
func mulDiv(a, b, c, d int64) (quotient, remainder int64) {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	lo, carry := bits.Add64(lo, uint64(c), 0)
	hi += carry
	if hi == 0 && lo < uint64(d) {
		return 0, int64(lo)
	}
	if hi >= uint64(d) {
		return math.MaxInt64, 0
	}
	q, rem := bits.Div64(hi, lo, uint64(d))
	return int64(min(q, math.MaxInt64)), int64(rem)
}

// windows is the length of n windows, at most LongestWait.
func (r *Rule) windows(n int64) int64 {
	if hi, lo := bits.Mul64(uint64(n), uint64(r.Window)); hi == 0 && lo < uint64(LongestWait) {
		return int64(lo)
	}
	return LongestWait
}
