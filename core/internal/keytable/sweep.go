package keytable

import (
	"maps"
	"math"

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
func (t *Table) Sweep(now int64) { t.sweepDue(now, now) }

// SweepAll is Sweep without the skipping, which rests on the numbers in force.
// It goes before a change of numbers, so that use which has come back stays back.
func (t *Table) SweepAll(now int64) {
	t.sweepDue(now, math.MaxInt64-1)
	for i := range t.due {
		if t.due[i].Load() != math.MaxInt64 {
			sh := t.shardOf(uint64(i))
			sh.mu.Lock()
			t.review(uint64(i), now)
			sh.mu.Unlock()
		}
	}
}

func (t *Table) sweepDue(now, dueBy int64) {
	next := int64(math.MaxInt64)
	for i := range t.due {
		due := &t.due[i]
		if due.Load() <= dueBy {
			sh := t.shardOf(uint64(i))
			sh.mu.Lock()
			due.Store(t.sweepShard(sh, now))
			sh.mu.Unlock()
		}
		next = min(next, due.Load())
	}
	if next != math.MaxInt64 {
		t.host.SweepAt(next)
	}
}

// sweepShard returns the first instant at which another key can go.
func (t *Table) sweepShard(sh *shard, now int64) int64 {
	rule := t.settings.Load().slowest
	next := int64(math.MaxInt64)
	for s := range sh.from(0) {
		var state algorithm.State
		sh.current(s, rule, 0, now, &state)
		p := sh.penalty(s)
		idle := max(now+rule.Until(&state, &sh.logs, 0, 0, now), rule.Forgiven(&p), p.WipedUntil)
		switch {
		case state.Used > 0 && rule.Kind == algorithm.Concurrency:
			next = min(next, now+algorithm.LongestWait) // its last release asks for a review
		case state.Used > 0 || idle > now:
			next = min(next, idle)
		default:
			t.forget(sh, s)
		}
	}
	if sh.count <= len(sh.groups)*keysPerGroup/3 {
		sh.shrink(rule)
	}
	return next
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
