package decide

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"
	"weak"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/override"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/store"
)

const (
	// overridePoll is how often the store is asked for the overrides of other instances.
	overridePoll = 400 * time.Millisecond
	// overrideLag is the longest that an instance goes on under an override's old limit.
	overrideLag = int64(time.Second)
	// firstPollWait is how long after the start decisions wait to learn of the overrides.
	firstPollWait = 250 * time.Millisecond
)

// overrides is a decider's part in them. Those of a policy in memory are with its counters.
type overrides struct {
	// fleet is nil unless the store keeps lists.
	fleet *override.Fleet
	// starting is closed once decisions need no longer wait for the first poll.
	starting <-chan struct{}
}

// followOverrides starts to poll the store, if it keeps lists.
func (d *Decider) followOverrides() {
	lists, ok := d.store.(store.Lists)
	if !ok {
		return
	}
	d.adjusts.Store(true)
	starting, started := context.WithTimeout(context.Background(), firstPollWait)
	d.overrides.fleet, d.overrides.starting = override.NewFleet(lists), starting.Done()
	go func() {
		defer started()
		failed := d.syncOverrides(context.Background()) != nil
		pollLater(weak.Make(d), failed)
	}()
}

// pollLater goes by the system's clock, since other instances do not wait for a manual one.
// Its timer does not keep an engine alive that was dropped without Close.
func pollLater(decider weak.Pointer[Decider], failed bool) {
	time.AfterFunc(overridePoll, func() {
		if d := decider.Value(); d != nil && !d.closed.Load() {
			pollLater(decider, d.poll(failed) != nil)
		}
	})
}

// poll reads the overrides, and keeps the policies' names in the store while there is no
// traffic. After an error the copies stay in force; decisions meet the same failure, and log it.
func (d *Decider) poll(failedBefore bool) error {
	ctx := context.Background()
	if err := d.syncOverrides(ctx); err != nil {
		return err
	}
	if failedBefore {
		d.Names.AfterLoss() // a store that is just back may be empty
	}
	return d.Names.BeforeStoreCall(ctx)
}

func (d *Decider) syncOverrides(ctx context.Context) error {
	changed, err := d.overrides.fleet.Sync(ctx, d.Clock.Wall(d.Clock.Now()))
	if changed {
		d.room.WakeAll()
	}
	return err
}

// Override gives a budget another limit until the time given.
func (d *Decider) Override(ctx context.Context, budget *Charge, limit int64, until time.Time) error {
	if budget.Policy.InStore {
		_ = d.Names.BeforeStoreCall(ctx) // for the policy's name in the store; putOverride meets the same failure
	}
	now := d.Clock.Wall(d.Clock.Now())
	lasts := min(int64(until.Sub(d.Clock.FromUnix(now))), algorithm.LongestWait)
	if lasts <= 0 {
		return fmt.Errorf("penstock: an override must end in the future, not at %s", until.Format(time.RFC3339))
	}
	c := d.onBudget(budget)
	entry := override.Entry{Limit: limit, Made: now, Until: now + lasts, Keep: now + lasts}
	if rule := &c.Tier.Rule; rule.Kind == algorithm.TokenBucket {
		const longest = int64(400 * 24 * time.Hour)
		entry.Keep += min(rule.Slowest().Span(limit, now), longest)
	}
	return d.putOverride(ctx, &c, entry)
}

// ClearOverride ends a budget's override, if it has one.
func (d *Decider) ClearOverride(ctx context.Context, budget *Charge) error {
	if !d.isOverridden(budget) && d.catchUp(ctx, budget) && !d.isOverridden(budget) {
		return nil
	}
	c := d.onBudget(budget)
	now := d.Clock.Wall(d.Clock.Now())
	return d.putOverride(ctx, &c, override.Entry{Made: now, Until: now, Keep: now + overrideLag})
}

func (d *Decider) isOverridden(budget *Charge) bool {
	c := d.onBudget(budget)
	d.adjust(&c, d.Clock.Now())
	return c.overrideUntil() != 0
}

// catchUp reads the overrides that other instances have only just made. It reports false if the store failed.
func (d *Decider) catchUp(ctx context.Context, budget *Charge) (complete bool) {
	if !budget.Policy.InStore || d.overrides.fleet == nil {
		return true
	}
	return d.Names.BeforeStoreCall(ctx) == nil && d.syncOverrides(ctx) == nil
}

func (d *Decider) putOverride(ctx context.Context, c *Charge, entry override.Entry) error {
	defer d.room.Wake(&c.Policy.counters.gate, c.Hash)
	full := fmt.Errorf("penstock: policy %q can have no further override: at most %d are kept", c.Policy.Name, override.Capacity)
	fleet := d.overrides.fleet
	switch {
	case !c.Policy.InStore:
		d.adjusts.Store(true)
		if !c.Policy.counters.overrides.Put(c.overrideID(), entry) {
			return full
		}
		return nil
	case fleet == nil:
		return errors.New("penstock: overrides need a store that implements store.Lists")
	}
	err := fleet.Put(ctx, c.Tier.Rule.Budget, c.overrideID(), entry)
	switch {
	case errors.Is(err, store.ErrListFull):
		return full
	case err != nil:
		return fmt.Errorf("%w: %w", ErrStoreUnavailable, err)
	}
	return nil
}

func (c *Charge) overrideID() (id override.ID) {
	if c.Policy.InStore {
		return store.AliasOf(c.Tier.Rule.Budget, c.Key).Digest()
	}
	binary.LittleEndian.PutUint64(id[:], c.Hash)
	return id
}

// adjust gives a charge its budget's override as of now, and readies memory for the charge's rule.
func (d *Decider) adjust(c *Charge, now int64) {
	if c.isAdaptive() {
		c.Limit = c.Tier.Limit.Fixed // the ceiling, which an earlier attempt may have lowered
		defer c.lowerLimit()
	}
	if !c.overflow {
		c.dropOverride()
		if set := d.overridesOf(c); !set.Empty() {
			d.applyOverride(c, set, d.Clock.Wall(now))
		}
	}
	if c.Tier.BadAnchor {
		d.Log.Warn(c.Policy.Name, "penstock: a request's anchor is no date, RFC 3339 instant or Unix time; the calendar's own start is used")
	}
	if rule := &c.Tier.Rule; rule.Kind == algorithm.TokenBucket && (c.Tier.Varies() || c.Tier.Override != nil) {
		c.Policy.counters.keepKeysFor(rule)
	}
}

func (d *Decider) overridesOf(c *Charge) *override.Set {
	switch {
	case !c.Policy.InStore:
		return &c.Policy.counters.overrides
	case d.overrides.fleet == nil:
		return nil
	}
	select {
	case <-d.overrides.starting: // looking first spares the channel's lock
	default:
		<-d.overrides.starting
	}
	return d.overrides.fleet.Of(c.Tier.Rule.Budget)
}

// overrideUntil is the end of the override in force, in Unix nanoseconds, or 0.
func (c *Charge) overrideUntil() int64 {
	if c.Tier.Override == nil {
		return 0
	}
	return c.Tier.Override.Until
}

func (c *Charge) dropOverride() {
	if before := c.Tier.Override; before != nil {
		c.Tier, c.Limit = before.Tier, before.Limit
	}
}

func (d *Decider) applyOverride(c *Charge, set *override.Set, now int64) {
	id := c.overrideID()
	entry, found := set.Get(id)
	if !found {
		return
	}
	if entry.Keep <= now {
		set.Forget(id, now)
		return
	}
	tier := *c.Tier
	tier.Override = &plan.Override{Tier: c.Tier, Limit: c.Limit}
	changedAt := entry.Until
	if now < entry.Until {
		tier.Override.Until, changedAt, c.Limit = entry.Until, entry.Made, entry.Limit
	}
	if tier.Rule.Kind == algorithm.TokenBucket {
		plan.ScaleRefill(&tier.Rule, tier.Override.Limit, c.Limit)
		tier.Rule.Rescaled = changedAt + 1 - d.Clock.Unix(0) // memory goes by the timeline's instants
		if c.Policy.InStore {
			tier.Rule.Rescaled = (changedAt + overrideLag) / 1e3 * 1e3 // a store keeps microseconds
		}
	}
	c.Tier = &tier
}

// keepKeysFor sees to it that no bucket is forgotten before it is full under a rule that the plan does not have.
func (c *counters) keepKeysFor(rule *algorithm.Rule) {
	rate := func(r *algorithm.Rule) float64 { return float64(r.SlowestRefill) / float64(r.Window) }
	if rate(rule) >= rate(c.table.Rule()) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if settings := c.table.Settings(); rate(rule) < rate(&settings.Rule) {
		settings.Rule.SlowestRefill, settings.Rule.Window = rule.SlowestRefill, rule.Window
		c.table.Configure(settings)
	}
}
