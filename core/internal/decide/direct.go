package decide

// Most requests have a single charge, which concerns nothing but its own counter
// in this process: no store, no reservation and no waiter. Such a charge is put
// to that counter directly. All others take an attempt, which can do anything.

// countsDirectly reports whether a policy's grants need nothing but a counter in this process.
func (p *Policy) countsDirectly() bool {
	reserves := p.CountStatus != nil || p.tracksPending
	return !p.InStore && !p.Shadow && !reserves && p.Adaptive == nil && p.Queue.ShareBy == nil
}

// DecideDirectly grants or refuses a request's only charge. If more than its counter
// is involved, it reports that it has not decided, and has counted nothing.
func (d *Decider) DecideDirectly(c *Charge) (outcome Outcome, decided bool) {
	policy := c.Policy
	if !policy.direct || c.Preflight || c.Cost == 0 || c.overflow {
		return 0, false
	}
	if d.room.MayHave(&policy.counters.gate, c.Hash) {
		return 0, false
	}
	now := d.Clock.Now()
	if d.adjusts.Load() {
		d.adjust(c, now)
	}
	rule := &c.Tier.Rule
	if !policy.counters.table.TakeDirectly(c.Hash, rule, c.ceiling(), c.Cost, d.instant(rule, now), c.horizon(), &c.Answer) {
		return 0, false
	}
	c.at, c.blocked, c.banLeft = now, false, 0
	if c.Fits {
		c.grant()
		return Granted, true
	}
	if c.hasQueue() || policy.HasBans() {
		return 0, false
	}
	c.Reason = c.lack()
	c.block(c.UntilFit)
	return Refused, true
}
