package core

import (
	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/store"
)

// correct makes a charged claim into the Settle that corrects it to actual.
func (c *claim) correct(actual int64) {
	c.Verb, c.Actual, c.MayBan = store.Settle, min(actual, algorithm.MaxUse), false
}

// amend carries out a Settle, Reset, Unban or Block of each claim at its venue,
// and lets the waiters of those keys try again. The claims have the same verb.
func (e *Engine) amend(claims []claim) error {
	if len(claims) == 0 {
		return nil
	}
	now, latest := e.clock.Now(), e.plan.Load()
	var remote []claim // copies, so that the claims of memory can stay on the stack
	for i := range claims {
		c := &claims[i]
		c.renew(latest)
		c.MayBan = c.MayBan && c.hasBans() // a reload may have taken them away
		if c.venue == inStore {
			remote = append(remote, *c)
		} else {
			c.Now = e.instant(c.Rule, now)
			c.Do()
			e.amended(c)
		}
	}
	if remote == nil {
		return nil
	}
	ops := make([]*store.Op, len(remote))
	for i := range remote {
		ops[i] = &remote[i].Op
	}
	err := e.callStore(ops, now)
	for i := range remote {
		if err != nil {
			remote[i].Result = store.Result{}
		}
		e.amended(&remote[i])
	}
	return err
}

func (e *Engine) amended(c *claim) {
	l := c.policy.ledger
	if c.Verb == store.Settle && c.Rule.Kind == algorithm.Concurrency {
		l.accounts.permitsOut.Add(-c.Cost)
	}
	e.noteBan(c)
	e.room.Wake(&l.gate, c.Hash)
}
