package decide

import (
	"sync"
	"time"

	"github.com/penstock-go/penstock/core/internal/plan"
)

// A budget holds a count, and not the tier, limit or cost that the count was measured
// against: those come with each request. So while an operator's page is mounted, the
// decider remembers them for the budgets that it has seen last.

// Sighting is the latest request that this instance had for a budget.
type Sighting struct {
	At time.Time
	// Exemption is set if the policy passed the request over. The rest is zero then.
	Exemption plan.Exemption
	// Tier is one of the policy in force, with the terms that the request chose. It is nil if a reload has removed it.
	Tier *plan.Tier
	// Limit leaves any override aside.
	Limit, Cost int64
	// Used is the budget's use after the request.
	Used int64
}

const (
	sightingSets    = 8192
	sightingsPerSet = 4
	// relistAfter is how often a budget that keeps being refused gets a new entry in the directory.
	relistAfter = int64(10 * time.Second)
)

// sightings is a cache of a fixed size, in which a budget can be in one set only.
type sightings [sightingSets]sightingSet

type sightingSet struct {
	mu    sync.Mutex
	slots [sightingsPerSet]sighting
}

type sighting struct {
	id                uint64
	at                int64
	tier              *plan.Tier
	limit, cost, used int64
	// listedAt and listedFor are the instant and the reason of the last refusal that went into the directory.
	listedAt  int64
	listedFor Reason
	exemption plan.Exemption
}

// Watch has the decider remember, from now on, what an operator may ask about.
func (d *Decider) Watch() { d.sightings.CompareAndSwap(nil, new(sightings)) }

// Watched reports whether Watch has been called. Only then may Saw and SawExempt be.
func (d *Decider) Watched() bool { return d.sightings.Load() != nil }

// sightingSet returns the set of a budget, and its id there.
func (d *Decider) sightingSet(policy *Policy, hash uint64) (set *sightingSet, id uint64) {
	id = hash ^ policy.counters.salt
	return &d.sightings.Load()[id%sightingSets], id
}

// claim returns the slot of a budget, for which it may empty the one that was written longest ago.
func (set *sightingSet) claim(id uint64) *sighting {
	oldest := &set.slots[0]
	for i := range set.slots {
		slot := &set.slots[i]
		if slot.id == id {
			return slot
		}
		if slot.at < oldest.at {
			oldest = slot
		}
	}
	*oldest = sighting{id: id}
	return oldest
}

// Saw notes a charge that has been decided. If it returns true, the caller has to call ListRefusal.
func (d *Decider) Saw(c *Charge) (listRefusal bool) {
	if c.Preflight || c.overflow {
		return false // the budget is not the caller's own
	}
	set, id := d.sightingSet(c.Policy, c.Hash)
	// A key that all cores use at once must not have them wait for each other here.
	// The one that has the lock is nearly always noting the same key.
	if !set.mu.TryLock() {
		if c.Reason == NotRefused {
			return false
		}
		set.mu.Lock()
	}
	s := set.claim(id)
	s.at, s.cost, s.used, s.exemption = c.at, c.Cost, c.Used, plan.NotExempt
	s.tier, s.limit = c.beforeOverride()
	if c.Reason != NotRefused && (c.Reason != s.listedFor || c.at-s.listedAt >= relistAfter) {
		listRefusal = c.Policy.counters.listed.allow(c.at)
	}
	if listRefusal {
		s.listedAt, s.listedFor = c.at, c.Reason
	}
	set.mu.Unlock()
	return listRefusal
}

// SawExempt notes a request that a policy passed over.
func (d *Decider) SawExempt(policy *Policy, key []byte, exemption plan.Exemption) {
	set, id := d.sightingSet(policy, d.HashRequestKey(key))
	if set.mu.TryLock() {
		*set.claim(id) = sighting{id: id, at: d.Clock.Now(), exemption: exemption}
		set.mu.Unlock()
	}
}

// LastSeen returns the latest request for a budget, if it is still remembered.
func (d *Decider) LastSeen(policy *Policy, hash uint64) (last Sighting, found bool) {
	set, id := d.sightingSet(policy, hash)
	set.mu.Lock()
	defer set.mu.Unlock()
	for _, s := range set.slots {
		if s.id == id {
			return Sighting{d.Clock.Time(s.at), s.exemption, policy.tierLike(s.tier), s.limit, s.cost, s.used}, true
		}
	}
	return Sighting{}, false
}

// tierLike returns the policy's own version of a tier that may be from an earlier plan, or nil.
func (p *Policy) tierLike(earlier *plan.Tier) *plan.Tier {
	if earlier == nil {
		return nil
	}
	if tier := p.TierNamed(earlier.Name); tier.Name == earlier.Name && !tier.Exempt {
		return tier.Like(earlier)
	}
	return nil
}

// beforeOverride returns the tier and the limit that the request itself chose.
func (c *Charge) beforeOverride() (tier *plan.Tier, limit int64) {
	if before := c.Tier.Override; before != nil {
		return before.Tier, before.Limit
	}
	return c.Tier, c.Limit
}
