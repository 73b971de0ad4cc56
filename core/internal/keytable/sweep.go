package keytable

import (
	"maps"
	"math"
	"runtime"
	"slices"

	"github.com/penstock-go/penstock/core/internal/algorithm"
)

// review has the next sweep look at a key's shard, which is locked.
func (t *Table) review(hash uint64, now int64) {
	if due := &t.due[hash%shardCount]; due.Load() > now {
		due.Store(now)
		t.host.SweepAt(now)
	}
}

// Sweep forgets the keys that have no use, debt or ban history, and gives
// memory back. It skips shards where none can be, and locks one at a time.
func (t *Table) Sweep(now int64) {
	t.sweeping.Lock()
	defer t.sweeping.Unlock()
	t.sweepDue(now, now)
}

// SweepAll sweeps every shard that has keys, due or not. Call it before changing
// the rule: a longer window would otherwise bring back use that has already expired.
func (t *Table) SweepAll(now int64) {
	t.sweeping.Lock()
	defer t.sweeping.Unlock()
	t.sweepDue(now, math.MaxInt64-1)
	for i := range t.due {
		if t.due[i].Load() != math.MaxInt64 {
			sh := t.shardFor(uint64(i))
			sh.mu.Lock()
			t.review(uint64(i), now)
			sh.mu.Unlock()
		}
	}
}

// sweepDue goes round the shards, one key of each at a time, so that a request which meets it waits only briefly.
func (t *Table) sweepDue(now, dueBy int64) {
	t.isSweeping.Store(true)
	defer t.isSweeping.Store(false)
	var going []*shardSweep
	for i := range t.due {
		if t.due[i].Load() <= dueBy {
			going = append(going, &shardSweep{index: uint64(i), next: math.MaxInt64})
		}
	}
	for len(going) > 0 {
		going = slices.DeleteFunc(going, func(s *shardSweep) bool { return t.sweepNext(s, now) })
		runtime.Gosched() // for a request that did have to sleep
	}
	next := int64(math.MaxInt64)
	for i := range t.due {
		next = min(next, t.due[i].Load())
	}
	if next != math.MaxInt64 {
		t.host.SweepAt(next)
	}
}

// shardSweep is how far the sweep of one shard has come.
type shardSweep struct {
	index uint64
	// position is that of the next slot to sweep, and size is how many the shard had when the sweep began.
	position, size int
	// next is the first instant at which one of the keys that were kept can go.
	next int64
	// passedOver counts the rounds in a row in which a request had the shard.
	passedOver int
}

func (t *Table) sweepNext(s *shardSweep, now int64) (shardDone bool) {
	sh, due, rule := t.shardFor(s.index), &t.due[s.index], t.settings.Load().slowest
	if !sh.lockForSweep(&s.passedOver) {
		return false
	}
	defer sh.unlockAfterSweep()
	if s.size != sh.size() { // it has only begun, or growth has moved the keys
		s.position, s.size = 0, sh.size()
	}
	if s.position == 0 {
		due.Store(math.MaxInt64) // so that any review from here on is noted
	}
	if slot := sh.at(s.position); slot != nil {
		s.next = min(s.next, t.sweepSlot(sh, slot, rule, now))
	}
	s.position++
	if s.position < s.size {
		return false
	}
	if sh.count <= len(sh.groups)*keysPerGroup/3 {
		sh.shrink(rule)
	}
	due.Store(min(due.Load(), s.next))
	return true
}

// sweepSlot forgets a key, or returns the first instant at which it can go.
func (t *Table) sweepSlot(sh *shard, s *slot, rule *algorithm.Rule, now int64) int64 {
	var state algorithm.State
	sh.current(s, rule, 0, now, &state)
	p := sh.penalty(s)
	idle := max(now+rule.Until(&state, &sh.logs, 0, 0, now), rule.Forgiven(&p), p.WipedUntil)
	switch {
	case state.Used > 0 && rule.Kind == algorithm.Concurrency:
		return now + algorithm.LongestWait // its last release asks for a review
	case state.Used > 0 || idle > now:
		return idle
	}
	t.forget(sh, s)
	return math.MaxInt64
}

func (sh *shard) shrink(rule *algorithm.Rule) {
	sh.resize((sh.count + keysPerGroup - 2) / (keysPerGroup - 1))
	var logs algorithm.Logs
	if rule.Kind == algorithm.SlidingWindow {
		for s := range sh.from(0) {
			sh.logs.MoveTo(&logs, &s.state)
		}
	}
	sh.logs = logs
	if sh.penalties != nil {
		sh.penalties = maps.Collect(maps.All(sh.penalties)) // a map, and its Clone, never shrinks
	}
}
