package decide

import (
	"maps"
	"slices"
	"sync/atomic"
)

// Result is what became of a request, as one policy saw it. Package core describes each.
type Result uint8

// The results.
const (
	ResultAdmitted Result = iota
	ResultRefused
	ResultShadowRefused
	ResultCancelled
	ResultUnavailable

	// Results is how many there are.
	Results = iota
)

// Result is what a decision means for the charge at index i. A policy has none
// if it played no part in a request's being turned away.
func (d *Decision) Result(charges []Charge, i int) (result Result, has bool) {
	c := &charges[i]
	switch {
	case d.Outcome == Cancelled:
		return ResultCancelled, d.Waiter == nil || d.Waiter.StoodIn(i)
	case d.Outcome == Unavailable:
		return ResultUnavailable, c.failsClosed()
	case c.Policy.Shadow && !c.Fits && !c.undecided:
		return ResultShadowRefused, true
	case d.Outcome == Refused:
		return ResultRefused, c.Reason != NotRefused
	}
	return ResultAdmitted, !c.Preflight
}

// Tally counts a result for the charge's tier.
func (c *Charge) Tally(r Result) {
	stripes := c.Policy.tallies[c.Tier.Index]
	stripes[c.Hash%uint64(len(stripes))].results[r].Add(1)
}

// totals are the metrics of the policy of one name, through all reloads.
type totals struct {
	// tallies is by tier. Only Install and Totals use it, and their calls must not overlap.
	tallies                     map[string]*tally
	permitsOut, overflows, bans atomic.Int64
}

func (t *totals) tally(tier string) *tally {
	if t.tallies == nil {
		t.tallies = make(map[string]*tally)
	}
	if t.tallies[tier] == nil {
		t.tallies[tier] = new(tally)
	}
	return t.tallies[tier]
}

// tally counts results in stripes of a cache line each, so that cores seldom share one.
type tally [8]struct {
	results [Results]atomic.Int64
	_       [64 - 8*Results]byte
}

func (t *tally) sum() (total [Results]int64) {
	for i := range t {
		for result := range total {
			total[result] += t[i].results[result].Load()
		}
	}
	return total
}

// Totals is the state of one policy in this process. core.PolicyMetrics describes the fields.
type Totals struct {
	Tiers                      []TierTotals
	PermitsOut, Waiters, Keys  int64
	Evictions, Overflows, Bans int64
	AdaptiveLimit              int64
}

// TierTotals counts the requests of one tier by their Result.
type TierTotals struct {
	Name     string
	Requests [Results]int64
}

// Totals returns the state of a policy. It must not be called during Install.
func (d *Decider) Totals(p *Policy) Totals {
	t := Totals{
		PermitsOut: p.totals.permitsOut.Load(),
		Waiters:    d.room.Waiters(&p.counters.gate),
		Keys:       p.counters.table.Keys(),
		Evictions:  p.counters.table.Evictions(),
		Overflows:  p.totals.overflows.Load(),
		Bans:       p.totals.bans.Load(),

		AdaptiveLimit: p.adaptiveLimit(),
	}
	for _, name := range slices.Sorted(maps.Keys(p.totals.tallies)) {
		t.Tiers = append(t.Tiers, TierTotals{name, p.totals.tallies[name].sum()})
	}
	return t
}
