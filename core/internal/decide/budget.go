package decide

import (
	"context"
	"fmt"
	"time"

	"github.com/penstock-go/penstock/core/store"
)

// This file works on a budget from outside a request. A Charge names the budget;
// its cost and any answer in it are ignored.

// onBudget returns a fresh charge on the same budget as c, under the version in force.
func (d *Decider) onBudget(c *Charge) Charge {
	fresh := Charge{Policy: c.Policy, Tier: c.Tier, Hash: c.Hash, Key: c.Key, Limit: c.Limit, Cost: 1, overflow: c.overflow}
	fresh.renew(d.Version())
	return fresh
}

// Reset forgets a budget's use, debt, ban and ban history.
func (d *Decider) Reset(ctx context.Context, budget *Charge) error {
	return d.change(ctx, budget, store.Reset, 0)
}

// Unban ends a budget's ban, and forgets its ban history.
func (d *Decider) Unban(ctx context.Context, budget *Charge) error {
	return d.change(ctx, budget, store.Unban, 0)
}

// Block bans a budget for a time.
func (d *Decider) Block(ctx context.Context, budget *Charge, duration time.Duration) error {
	return d.change(ctx, budget, store.Block, int64(duration))
}

// change also amends memory for a policy that is in the store, since memory is what counts when the store fails.
func (d *Decider) change(ctx context.Context, budget *Charge, verb store.Verb, actual int64) error {
	local := amendment{Charge: d.onBudget(budget), verb: verb, actual: actual}
	if local.Policy.InStore {
		shared := local
		shared.place = inStore
		return d.amend(ctx, []amendment{local, shared})
	}
	amendments := []amendment{local}
	err := d.amend(ctx, amendments)
	if amendments[0].noRoom {
		return fmt.Errorf("penstock: policy %q has reached max_keys, and no key can be evicted", local.Policy.Name)
	}
	return err
}
