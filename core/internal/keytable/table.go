// Package keytable keeps one policy's counters in this process, in bounded memory.
//
// A key is known only by a 64-bit hash, which the caller must seed secretly.
package keytable

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/penstock-go/penstock/core/internal/algorithm"
)

// shardCount keeps the longest job done under one lock, a resize, to
// about 4,000 keys in a table of a million.
const shardCount = 256

// Host is what a table needs from its owner.
type Host interface {
	// Waiting reports whether a key has waiters. It is called with a shard locked.
	Waiting(hash uint64) bool
	// SweepAt asks for a call of Sweep at about that instant, in place of any
	// later one. It may be called with a shard locked.
	SweepAt(instant int64)
}

// Table is safe for concurrent use.
type Table struct {
	// shards is made at first use: a file may hold a thousand idle policies.
	shards   atomic.Pointer[[shardCount]shard]
	settings atomic.Pointer[settings]
	host     Host
	order    uint64 // tables are locked in this order
	// isSweeping spares requests the look at a shard's isBeingSwept while there is no sweep.
	isSweeping atomic.Bool

	_         [64]byte // what follows is written often, and must not share a cache line with the above
	keys      atomic.Int64
	evictions atomic.Int64
	sweeping  sync.Mutex
	due       [shardCount]atomic.Int64 // no key of the shard can be forgotten before this instant
}

// Settings are the numbers by which a table forgets and evicts keys.
type Settings struct {
	// Rule is the policy's own. Every rule used on one table must be of the same Kind.
	Rule algorithm.Rule
	// Limit is the policy's own, or 0 if it is computed for each request.
	Limit   int64
	MaxKeys int64
}

type settings struct {
	Settings
	slowest *algorithm.Rule
}

type shard struct {
	mu sync.Mutex
	slots
	logs      algorithm.Logs
	penalties map[uint64]algorithm.Penalty // by slot.key
	origins   map[uint64]origin            // by slot.key, only while memory stands in for a store
	// isBeingSwept is set while a sweep holds the lock.
	isBeingSwept atomic.Bool
	_            [12]byte // to two cache lines
}

var tablesMade atomic.Uint64

// New returns an empty table.
func New(s Settings, host Host) *Table {
	t := &Table{host: host, order: tablesMade.Add(1)}
	t.Configure(s)
	for i := range t.due {
		t.due[i].Store(math.MaxInt64)
	}
	return t
}

// Configure replaces the settings.
func (t *Table) Configure(s Settings) {
	t.settings.Store(&settings{Settings: s, slowest: s.Rule.Slowest()})
}

// Settings returns those in force.
func (t *Table) Settings() Settings { return t.settings.Load().Settings }

// Rule returns the rule of the settings.
func (t *Table) Rule() *algorithm.Rule { return &t.settings.Load().Rule }

// Keys is the number of keys held, overflow budgets aside.
func (t *Table) Keys() int64 { return t.keys.Load() }

// Evictions is the number of keys that lost their use to make room for others.
func (t *Table) Evictions() int64 { return t.evictions.Load() }

// shardFor returns the shard that a key belongs in.
func (t *Table) shardFor(hash uint64) *shard {
	return &t.shards.Load()[hash%shardCount]
}

// makeShards must come before the first shardFor. It does nothing the second time.
func (t *Table) makeShards() {
	if t.shards.Load() == nil {
		t.shards.CompareAndSwap(nil, new([shardCount]shard))
	}
}

// admit adds a key to its locked shard, or returns nil if the table is full of
// keys that must stay.
func (t *Table) admit(sh *shard, hash uint64, overflow bool, now int64) *slot {
	if !overflow && !t.makeRoom(hash, now) {
		return nil
	}
	s := sh.insert(hash)
	if overflow {
		s.id |= markOverflow
	}
	t.review(hash, now)
	return s
}

func (t *Table) forget(sh *shard, s *slot) {
	if t.settings.Load().slowest.Kind == algorithm.SlidingWindow {
		sh.logs.Drop(&s.state)
	}
	sh.setPenalty(s, algorithm.Penalty{})
	sh.dropOrigin(s)
	if !s.has(markOverflow) {
		t.keys.Add(-1)
	}
	sh.remove(s)
}

// current sets state to the slot's, brought up to now. The slot keeps its old
// state, because the next request may be of a tier that refills at another rate.
// A sliding window is the exception: its segments expire alike in every tier and
// are dropped from the log here, so the slot has to agree with the log.
// s is nil for a key that the table does not hold.
func (sh *shard) current(s *slot, rule *algorithm.Rule, limit, now int64, state *algorithm.State) {
	*state = algorithm.State{}
	if s != nil {
		*state = s.state
	}
	rule.Advance(state, &sh.logs, limit, now)
	if s != nil && rule.Kind == algorithm.SlidingWindow {
		s.state = *state
	}
}

func (sh *shard) penalty(s *slot) algorithm.Penalty {
	if s == nil || !s.has(markPenalised) {
		return algorithm.Penalty{}
	}
	return sh.penalties[s.key()]
}

func (sh *shard) setPenalty(s *slot, p algorithm.Penalty) {
	if p == (algorithm.Penalty{}) {
		if s.has(markPenalised) {
			delete(sh.penalties, s.key())
			s.id &^= markPenalised
		}
		return
	}
	if sh.penalties == nil {
		sh.penalties = make(map[uint64]algorithm.Penalty)
	}
	sh.penalties[s.key()] = p
	s.id |= markPenalised
}
