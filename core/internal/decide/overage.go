package decide

import (
	"maps"
	"slices"
	"sync"

	"github.com/penstock-go/penstock/core/internal/algorithm"
)

// While the store fails, an instance does not know what the others grant, so the overage
// in its usage events is a guess. The truth comes out when the store records those permits,
// and says where in the budget they have landed. A correction then makes up the difference.

// mostGuesses bounds the budgets that wait for a correction. For any others the guess stands.
const mostGuesses = 200_000

// guesses has the budgets whose events and whose count in the store do not agree yet.
type guesses struct {
	mu       sync.Mutex
	byBudget map[budgetID]*guess
	// prunedAt keeps a full map from being searched for every request.
	prunedAt int64
}

// guess is what the store has recorded for a budget in one window, less what the events have told.
type guess struct {
	permits, overage int64
	windowEnd        int64
}

// mayGuessOverage reports whether a failure of the store would make the charge's overage a guess.
func (d *Decider) mayGuessOverage(c *Charge) bool {
	return c.Tier.Rule.Overage > 0 && d.Listeners.Usage != nil && c.Policy.hasEvents && !c.Preflight && !c.overflow
}

// whenRecorded returns the store.Op.Recorded for a charge. It is nil unless the charge has overage to report.
func (d *Decider) whenRecorded(c *Charge) func(permits, used int64) {
	if !d.mayGuessOverage(c) {
		return nil
	}
	kept := *c
	kept.Key = slices.Clone(c.Key)
	return func(permits, used int64) {
		if missing := d.reconcile(&kept, permits, kept.overageAt(used)-kept.overageAt(used-permits)); missing != 0 {
			go d.correctOverage(&kept, missing) // the store may hold a lock
		}
	}
}

// noteGuess records a usage event that the store had no say in.
func (d *Decider) noteGuess(c *Charge, usage *Usage) {
	if !d.mayGuessOverage(c) {
		return
	}
	if missing := d.reconcile(c, -usage.Cost, -usage.Overage); missing != 0 {
		d.correctOverage(c, missing)
	}
}

// reconcile adds to a budget's guess. Once the store and the events have
// the same permits, it returns the overage that the events lack.
func (d *Decider) reconcile(c *Charge, permits, overage int64) (missing int64) {
	now, windowEnd := c.now(d), c.Tier.Rule.WindowEnd(c.Receipt.At)
	if now >= windowEnd {
		return 0 // the store no longer has that window
	}
	all, id := &d.guesses, c.budgetID()
	all.mu.Lock()
	defer all.mu.Unlock()
	g := all.byBudget[id]
	if g == nil && !all.makeRoomLocked(now) {
		return 0
	}
	if g == nil || now >= g.windowEnd {
		g = &guess{windowEnd: windowEnd}
		all.byBudget[id] = g
	}
	g.permits = max(min(g.permits+permits, algorithm.MaxUse), -algorithm.MaxUse)
	g.overage += overage
	if g.permits != 0 {
		return 0
	}
	delete(all.byBudget, id)
	if len(all.byBudget) == 0 {
		all.byBudget = nil // maps never shrink
	}
	return g.overage
}

func (all *guesses) makeRoomLocked(now int64) bool {
	const pruneEvery = 60e9
	if now-all.prunedAt > pruneEvery {
		all.prunedAt = now
		maps.DeleteFunc(all.byBudget, func(_ budgetID, g *guess) bool { return now >= g.windowEnd })
	}
	if all.byBudget == nil {
		all.byBudget = make(map[budgetID]*guess)
	}
	return len(all.byBudget) < mostGuesses
}

func (d *Decider) correctOverage(c *Charge, overage int64) {
	tell(d, d.Listeners.Usage, Usage{Event: d.event(c), Overage: overage, Correction: true})
}
