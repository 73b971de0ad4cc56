package decide

import (
	"math"
	"math/rand/v2"
	"sync"
	"time"
	"weak"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/keytable"
	"github.com/penstock-go/penstock/core/internal/override"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/queue"
)

// sweepPause is the least time between two sweeps of one policy's keys.
const sweepPause = int64(10 * time.Second)

// counters are all the budgets of one policy in this process, and its waiters.
// They outlive reloads. Their only timer is for the next sweep, and runs only
// while there are keys.
type counters struct {
	decider *Decider
	name    string
	table   *keytable.Table
	gate    queue.Gate
	// services stays empty unless the policy is adaptive.
	services services
	// salt tells these budgets from those of other policies among the sightings.
	salt   uint64
	listed perSecond
	// overrides stays empty for a policy that is in the store.
	overrides override.Set

	mu        sync.Mutex // guards what follows
	sweepAt   int64
	stopSweep func()
	evictions int64 // as of the last sweep
}

func newCounters(d *Decider, policy *plan.Policy) *counters {
	c := &counters{decider: d, name: policy.Name, sweepAt: math.MaxInt64, salt: rand.Uint64()}
	c.table = keytable.New(tableSettings(policy), c)
	return c
}

func tableSettings(policy *plan.Policy) keytable.Settings {
	settings := keytable.Settings{Rule: policy.Base.Rule, MaxKeys: policy.MaxKeys}
	if policy.Base.Limit.Computed == nil {
		settings.Limit = policy.Base.Limit.Fixed
	}
	return settings
}

// adopt switches to the numbers of a reloaded policy.
func (c *counters) adopt(policy *plan.Policy) {
	old, rule := c.table.Rule(), policy.Base.Rule
	if old.Window != rule.Window || old.SlowestRefill != rule.SlowestRefill || (old.Calendar == nil) != (rule.Calendar == nil) {
		// Use that has come back under the old numbers must not reappear under the new.
		c.table.SweepAll(c.now())
	}
	c.table.Configure(tableSettings(policy))
}

func (c *counters) now() int64 { return c.decider.instant(c.table.Rule(), c.decider.Clock.Now()) }

// Waiting is that of keytable.Host.
func (c *counters) Waiting(hash uint64) bool { return c.decider.room.Has(&c.gate, hash) }

// SweepAt is that of keytable.Host.
func (c *counters) SweepAt(instant int64) {
	d := c.decider
	now := d.Clock.Now()
	delay := instant - d.instant(c.table.Rule(), now)
	at := now + min(max(delay, sweepPause), algorithm.LongestWait)

	c.mu.Lock()
	defer c.mu.Unlock()
	if at >= c.sweepAt || d.closed.Load() {
		return
	}
	if c.stopSweep != nil {
		c.stopSweep()
	}
	// The timer must not keep the table alive. Once a reload has dropped the
	// policy, the table is to go with the last request or Limiter that uses it.
	self := weak.Make(c)
	c.sweepAt = at
	c.stopSweep = d.Clock.At(at, func() {
		if alive := self.Value(); alive != nil {
			alive.sweep()
		}
	})
}

func (c *counters) sweep() {
	c.mu.Lock()
	c.sweepAt = math.MaxInt64
	evicted := c.table.Evictions() - c.evictions
	c.evictions += evicted
	c.mu.Unlock()

	if evicted > 0 {
		c.decider.Log.Warn(c.name, "penstock: max_keys reached; keys with little use were evicted", "evicted", evicted)
	}
	c.decider.Clock.Resync()
	c.table.Sweep(c.now())
}

func (c *counters) stopSweeping() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopSweep != nil {
		c.stopSweep()
	}
}
