package keytable

import (
	"maps"
	"math"
	"runtime"

	"github.com/penstock-go/penstock/core/internal/algorithm"
)

// review has the next sweep look at a key's shard, which is locked.
func (t *Table) review(hash uint64, now int64) {
	if due := &t.due[hash%shardCount]; due.Load() > now {
		due.Store(now)
		t.host.SweepAt(now)
	}
}

// sweepStride is how many groups a sweep looks at before it lets requests in.
const sweepStride = 32

// Sweep forgets the keys that have no use, debt or ban history, and gives
// memory back. It skips shards where none can be, and locks one at a time.
func (t *Table) Sweep(now int64) {
	t.sweeping.Lock()
	defer t.sweeping.Unlock()
	t.sweepDue(now, now)
}

// SweepAll is Sweep without the skipping, which rests on the numbers in force.
// It goes before a change of numbers, so that use which has come back stays back.
func (t *Table) SweepAll(now int64) {
	t.sweeping.Lock()
	defer t.sweeping.Unlock()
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
	next, looked := int64(math.MaxInt64), 0
	for i := range t.due {
		if t.due[i].Load() <= dueBy {
			t.sweepShard(uint64(i), now, &looked)
		}
		next = min(next, t.due[i].Load())
	}
	if next != math.MaxInt64 {
		t.host.SweepAt(next)
	}
}

// sweepShard counts the groups that it has looked at on top of looked.
func (t *Table) sweepShard(index uint64, now int64, looked *int) {
	sh, due, rule := t.shardOf(index), &t.due[index], t.settings.Load().slowest
	sh.mu.Lock()
	defer sh.mu.Unlock()
	next := int64(math.MaxInt64)
	due.Store(next) // so that a review during a pause is noted
	for g := 0; g < len(sh.groups); g++ {
		for s := range sh.groups[g].used {
			next = min(next, t.sweepSlot(sh, s, rule, now))
		}
		if *looked++; *looked%sweepStride == 0 && sh.pause() {
			g = -1 // start again
		}
	}
	if sh.count <= len(sh.groups)*keysPerGroup/3 {
		sh.shrink(rule)
	}
	due.Store(min(due.Load(), next))
}

// pause lets whoever waits for the locked shard go first, and reports whether its keys have moved meanwhile.
func (sh *shard) pause() (moved bool) {
	size := len(sh.groups)
	sh.mu.Unlock()
	runtime.Gosched() // or this goroutine would have the lock again before a waiter has woken
	sh.mu.Lock()
	return len(sh.groups) != size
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
