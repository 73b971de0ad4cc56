package decide

import (
	"context"
	"time"

	"github.com/penstock-go/penstock/core/internal/keytable"
	"github.com/penstock-go/penstock/core/store"
)

// Stats has the fields of core.Stats, which describes them.
type Stats struct {
	Tier                   string
	Limit, Used, Available int64
	Overage                int64
	Queued                 int64
	ResetAt                time.Time
	BannedUntil            time.Time
	OverrideUntil          time.Time
	Exempt, NotApplicable  bool
}

// Stats returns the state of a budget, and changes nothing.
func (d *Decider) Stats(ctx context.Context, budget *Charge) (Stats, error) {
	all, err := d.AllStats(ctx, []Charge{*budget})
	if err != nil {
		return Stats{}, err
	}
	return all[0], nil
}

// AllStats is Stats for budgets of different policies, with at most one call of the store.
func (d *Decider) AllStats(ctx context.Context, budgets []Charge) ([]Stats, error) {
	charges := make([]Charge, len(budgets))
	for i := range budgets {
		charges[i] = d.onBudget(&budgets[i])
	}
	if err := d.look(ctx, charges); err != nil {
		return nil, err
	}
	all := make([]Stats, len(charges))
	for i := range charges {
		all[i] = d.describe(&charges[i])
	}
	return all, nil
}

// look records in each charge how its budget stands.
func (d *Decider) look(ctx context.Context, charges []Charge) error {
	now := d.Clock.Now()
	shared := batches.Get().(*batch)
	defer shared.free()
	for i := range charges {
		c := &charges[i]
		c.at = now
		d.adjust(c, now)
		switch {
		case c.Policy.Idle:
		case c.Policy.InStore:
			c.place = inStore
			c.prepareLook(shared.add(i))
		default:
			d.lookInMemory(c)
		}
	}
	if len(shared.steps) == 0 {
		return nil
	}
	if err := d.callStore(ctx, shared, now); err != nil {
		return err
	}
	for i, index := range shared.charges {
		charges[index].record(&shared.steps[i].Op, now)
	}
	return nil
}

// lookInMemory records in c how its budget stands in this process, at c.at.
func (d *Decider) lookInMemory(c *Charge) {
	var step keytable.Step
	c.place = inMemory
	c.prepareLook(&step)
	step.Now = d.instant(step.Rule, c.at)
	step.Do()
	c.record(&step.Op, c.at)
}

func (c *Charge) prepareLook(step *keytable.Step) {
	c.prepare(step, store.Check)
	step.Horizon, step.Provisional = store.UntilFull, false
}

func (d *Decider) describe(c *Charge) Stats {
	stats := Stats{
		Tier: c.Tier.Name, Limit: c.Limit, Used: c.Used, Available: c.Remaining(), Overage: c.overageAt(c.Used),
		Queued: d.room.Queued(&c.Policy.counters.gate, c.Hash),
		Exempt: c.Tier.Exempt, NotApplicable: c.Policy.Idle,
	}
	if c.Policy.CountsOverTime() {
		stats.ResetAt = d.Clock.FromUnix(c.ResetAt(d.Clock))
	}
	if c.banLeft > 0 {
		stats.BannedUntil = d.Clock.Time(c.at + c.banLeft)
	}
	if until := c.overrideUntil(); until != 0 {
		stats.OverrideUntil = d.Clock.FromUnix(until)
	}
	return stats
}
