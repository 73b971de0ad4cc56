package decide

import (
	"context"
	"fmt"
	"time"

	"github.com/penstock-go/penstock/core/store"
)

// This file works on a budget from outside a request. A Charge names the budget;
// its cost and any answer in it are ignored.

// Stats has the fields of core.Stats, which describes them.
type Stats struct {
	Tier                   string
	Limit, Used, Available int64
	Queued                 int64
	ResetAt                time.Time
	BannedUntil            time.Time
}

// onBudget returns a fresh charge on the same budget as c, under the version in force.
func (d *Decider) onBudget(c *Charge) Charge {
	fresh := Charge{Policy: c.Policy, Tier: c.Tier, Hash: c.Hash, Key: c.Key, Limit: c.Limit, Cost: 1, overflow: c.overflow}
	fresh.renew(d.Version())
	return fresh
}

// Stats returns the state of a budget, and changes nothing.
func (d *Decider) Stats(ctx context.Context, budget *Charge) (Stats, error) {
	c := d.onBudget(budget)
	c.at = d.Clock.Now()
	if !c.Policy.Idle {
		if err := d.look(ctx, &c); err != nil {
			return Stats{}, err
		}
	}
	stats := Stats{
		Tier: c.Tier.Name, Limit: c.Limit, Used: c.Used, Available: c.Remaining(),
		Queued: d.room.Queued(&c.Policy.counters.gate, c.Hash),
	}
	if c.Policy.CountsOverTime() {
		stats.ResetAt = d.Clock.FromUnix(c.ResetAt(d.Clock))
	}
	if c.banLeft > 0 {
		stats.BannedUntil = d.Clock.Time(c.at + c.banLeft)
	}
	return stats, nil
}

// look records in c how its budget stands at c.at.
func (d *Decider) look(ctx context.Context, c *Charge) error {
	b := batches.Get().(*batch)
	defer b.free()
	step := b.add(0)
	c.prepare(step, store.Check)
	step.Horizon, step.Provisional = store.UntilFull, false
	if c.Policy.InStore {
		if err := d.callStore(ctx, b, c.at); err != nil {
			return err
		}
	} else {
		step.Now = d.instant(step.Rule, c.at)
		step.Do()
	}
	c.record(&step.Op, c.at)
	return nil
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
