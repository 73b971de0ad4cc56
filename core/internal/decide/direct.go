package decide

import "github.com/penstock-go/penstock/core/internal/keytable"

// Most requests have a single charge, which concerns nothing but its own counter
// in this process: no store, no reservation and no waiter. Such a charge is put
// to that counter directly. All others take an attempt, which can do anything.

// countsDirectly reports whether a policy's grants need nothing but a counter in this process.
func (p *Policy) countsDirectly() bool {
	reserves := p.CountStatus != nil || p.tracksPending
	return !p.InStore && !p.Shadow && !reserves && p.Adaptive == nil && p.Queue.ShareBy == nil
}

// decideDirectly grants or refuses a charge of a policy that countsDirectly. If
// more is involved after all, it reports that it has not decided, and has counted nothing.
func (d *Decider) decideDirectly(c *Charge) (outcome Outcome, decided bool) {
	policy := c.Policy
	if c.Preflight || c.Cost == 0 || c.overflow {
		return 0, false
	}
	if d.room.MayHave(&policy.counters.gate, c.Hash) {
		return 0, false
	}
	now := d.Clock.Now()
	if d.adjusts.Load() {
		d.adjust(c, now)
	}
	var answer keytable.Answer
	rule := &c.Tier.Rule
	if !policy.counters.table.TakeDirectly(c.Hash, rule, c.ceiling(), c.Cost, d.instant(rule, now), c.horizon(), &answer) {
		return 0, false
	}
	c.Used, c.fits, c.blocked = answer.Used, answer.Fits, false
	c.at, c.resetIn, c.banLeft = now, answer.ResetIn, 0
	c.receipt = answer.Receipt
	if answer.Fits {
		c.grant()
		return Granted, true
	}
	if c.hasQueue() || policy.HasBans() {
		return 0, false
	}
	c.ownWait, c.Reason = answer.Wait, c.lack()
	c.block(answer.Wait)
	return Refused, true
}
