package decide

import (
	"context"
	"errors"
	"time"

	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/store"
)

// Inspection is what a request would find in a budget.
type Inspection struct {
	Stats
	// HasRoom says that the cost fits into the limit, and Fits that no ban is in the way either.
	HasRoom, Fits bool
	// NeverFits says that the cost is more than the budget can ever admit.
	NeverFits bool
	// FitsAt is zero if the cost fits now or never, or only once some request ends.
	FitsAt time.Time
	// MayWait says that a request which does not fit would be let into a queue.
	MayWait bool
	// StoreErr is set if the store has failed. The rest is then what this instance's memory has.
	StoreErr error
}

// Inspect answers as for a request with the charge's cost, and changes nothing.
func (d *Decider) Inspect(ctx context.Context, budget *Charge) (Inspection, error) {
	c := d.onBudget(budget)
	c.Cost, c.at = budget.Cost, d.Clock.Now()
	d.adjust(&c, c.at)
	var err error
	switch {
	case c.Policy.Idle:
	case c.Policy.InStore:
		err = d.lookOrStandIn(ctx, &c)
	default:
		d.lookInMemory(&c)
	}
	if err != nil && !errors.Is(err, ErrStoreUnavailable) {
		return Inspection{}, err
	}

	found := Inspection{Stats: d.describe(&c), Fits: c.Fits, HasRoom: c.Used+c.Cost <= c.ceiling(), StoreErr: err}
	found.NeverFits = c.Shortfall() == NeverFits
	if !c.Fits && c.UntilFit > 0 && c.UntilFit != store.Never {
		found.FitsAt = d.Clock.Time(c.at + c.UntilFit)
		if c.Tier.Rule.Calendar != nil && found.FitsAt.Sub(found.ResetAt).Abs() < time.Second {
			found.FitsAt = found.ResetAt // that is exact, where the wait was measured on another clock
		}
	}
	found.MayWait = c.hasQueue() && c.Shortfall() == LimitReached &&
		found.Queued+c.Cost <= c.Policy.Queue.Limit && c.UntilFit <= c.queueTimeout()
	return found, nil
}

// lookOrStandIn records in c how its budget stands in the store. If that fails, it records what
// memory would go by, as countWithoutStore does for a request, and still returns the error.
func (d *Decider) lookOrStandIn(ctx context.Context, c *Charge) error {
	b := batches.Get().(*batch)
	defer b.free()
	c.place = inStore
	step := b.add(0)
	c.prepareLook(step)
	err := d.callStore(ctx, b, c.at)
	if err == nil {
		c.record(&step.Op, c.at)
		return nil
	}
	c.at = d.Clock.Now() // the store may have taken its time
	if c.Policy.OnStoreError == plan.FailLocal && step.Last != nil && step.Last.Known {
		step.Now = d.instant(step.Rule, c.at)
		step.Adopt(step.Last)
	}
	d.lookInMemory(c)
	return err
}
