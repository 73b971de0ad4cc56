package keytable

import (
	"math"

	"github.com/penstock-go/penstock/core/internal/algorithm"
)

const (
	// An eviction picks the best of enoughSamples keys, and gives up when
	// mostSamples have shown it none that may go.
	enoughSamples = 8
	mostSamples   = 128

	mustStay = math.MaxInt64
)

// makeRoom counts a new key in, evicting another at the cap. The new key's shard is locked.
func (t *Table) makeRoom(hash uint64, now int64) bool {
	excess := t.keys.Add(1) - t.settings.Load().MaxKeys
	if excess > 0 && !t.evict(hash, now) {
		t.keys.Add(-1)
		return false
	}
	// New keys that race exceed the cap by at most one for each shard. A greater
	// excess means that a reload lowered the cap, so the table has to shrink.
	if excess > shardCount {
		t.evict(hash, now)
	}
	return true
}

// evict samples keys from where hash belongs, so that the newcomer tends to take
// the victim's place, and goes on to other shards if its own has too few. It
// only tries their locks, since it holds one already.
func (t *Table) evict(hash uint64, now int64) bool {
	var (
		victim  uint64
		least   int64 = mustStay
		sampled int
	)
	done := func() bool {
		return least == 0 || sampled >= mostSamples || (sampled >= enoughSamples && least != mustStay)
	}
	for i := uint64(0); i < shardCount && !done(); i++ {
		index := (hash + i) % shardCount
		t.visit(index, hash, func(sh *shard) {
			for s := range sh.from(hash) {
				loss := t.loss(sh, s, now)
				if loss < least && !t.host.Waiting(s.key()|index) {
					victim, least = s.key()|index, loss
				}
				sampled++
				if done() {
					return
				}
			}
		})
	}
	evicted := false
	if least != mustStay {
		t.visit(victim%shardCount, hash, func(sh *shard) {
			// Another shard was unlocked in between, so look again.
			if s := sh.find(victim); s != nil && t.loss(sh, s, now) != mustStay {
				t.forget(sh, s)
				evicted = true
			}
		})
	}
	if evicted && least > 0 {
		t.evictions.Add(1)
	}
	return evicted
}

// visit calls f on a shard if it is the one locked for held, or can be locked at once.
func (t *Table) visit(index, held uint64, f func(*shard)) {
	sh := t.shardFor(index)
	if index == held%shardCount {
		f(sh)
	} else if sh.mu.TryLock() {
		f(sh)
		sh.mu.Unlock()
	}
}

// loss ranks what evicting a key would give away. It is mustStay for a key that
// is banned, holds permits, or has used more than half its limit.
func (t *Table) loss(sh *shard, s *slot, now int64) int64 {
	settings := t.settings.Load()
	rule := settings.slowest
	var state algorithm.State
	sh.current(s, rule, 0, now, &state)
	p := sh.penalty(s)
	switch {
	case s.has(markOverflow), p.Until > now:
		return mustStay
	case state.Used == 0:
	case rule.Kind == algorithm.Concurrency, p.Pending > 0:
		return mustStay
	case s.has(markHeavy):
		return mustStay
	case settings.Limit > 0 && 2*state.Used > settings.Limit:
		return mustStay // a reload has lowered the limit since the key was last charged
	}
	if p.Level > 0 && now < rule.Forgiven(&p) {
		return state.Used + p.Level*algorithm.MaxUse // any history outweighs any use
	}
	return state.Used
}
