package core

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/keytable"
	"github.com/penstock-go/penstock/core/internal/queue"
)

// sweepPause is the least time between two sweeps of one policy's keys.
const sweepPause = int64(10 * time.Second)

// ledger is what a policy keeps across reloads: its keys and its waiters. Its
// only timer is for the next sweep, and runs only while it has keys.
type ledger struct {
	engine   *Engine
	table    *keytable.Table
	gate     queue.Gate
	accounts *accounts
	rule     atomic.Pointer[algorithm.Rule]

	mu        sync.Mutex
	sweepAt   int64
	stopSweep func()
	evictions int64 // as of the last sweep
}

func newLedger(e *Engine, p, previous *policy) *ledger {
	l := &ledger{engine: e, accounts: &accounts{name: p.name}, sweepAt: math.MaxInt64}
	if previous != nil {
		l.accounts = previous.ledger.accounts // metrics go by name, and must not step back
	}
	l.rule.Store(new(p.base.rule)) // a copy, or the ledger would keep the whole plan alive
	l.table = keytable.New(l.rule.Load(), p.maxKeys, l)
	return l
}

// adopt switches to the numbers of a reloaded policy.
func (l *ledger) adopt(p *policy) {
	old, rule := l.rule.Load(), new(p.base.rule)
	if old.Window != rule.Window || old.SlowestRefill != rule.SlowestRefill || (old.Calendar == nil) != (rule.Calendar == nil) {
		l.table.SweepAll(l.now())
	}
	l.rule.Store(rule)
	l.table.Configure(rule, p.maxKeys)
}

func (l *ledger) now() int64 { return l.engine.instant(l.rule.Load(), l.engine.clock.Now()) }

// instant is now as a rule sees it: calendars follow the wall clock.
func (e *Engine) instant(rule *algorithm.Rule, now int64) int64 {
	if rule.Calendar == nil {
		return now
	}
	return e.clock.wall(now)
}

// Waiting is for the key table.
func (l *ledger) Waiting(hash uint64) bool { return l.engine.room.Has(&l.gate, hash) }

// SweepAt is for the key table.
func (l *ledger) SweepAt(instant int64) {
	clock := &l.engine.clock
	now := clock.Now()
	at := now + min(max(instant-l.engine.instant(l.rule.Load(), now), sweepPause), algorithm.LongestWait)
	l.mu.Lock()
	defer l.mu.Unlock()
	if at >= l.sweepAt || l.engine.closed.Load() {
		return
	}
	if l.stopSweep != nil {
		l.stopSweep()
	}
	l.sweepAt, l.stopSweep = at, clock.At(at, l.sweep)
}

func (l *ledger) sweep() {
	l.mu.Lock()
	l.sweepAt = math.MaxInt64
	evicted := l.table.Evictions() - l.evictions
	l.evictions += evicted
	l.mu.Unlock()
	if evicted > 0 {
		l.engine.log.warn(l.accounts.name, "penstock: max_keys reached; keys with little use were evicted", "evicted", evicted)
	}
	l.engine.clock.resync()
	l.table.Sweep(l.now())
}

func (l *ledger) stopSweeping() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopSweep != nil {
		l.stopSweep()
	}
}
