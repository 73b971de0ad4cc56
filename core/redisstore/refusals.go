package redisstore

import (
	"bytes"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/core/store"
)

const (
	refusalLife   = time.Second
	refusalShards = 64
	// refusalShardBytes bounds the cache to 16 MiB, counting refusalOverhead for each key.
	refusalShardBytes = 256 << 10
	refusalOverhead   = 128
)

// refusals keeps the records of refused calls for a moment, so that a flood is
// refused here. It keeps records rather than answers, and so serves every tier,
// limit and cost. Other instances can only have added to a record, unless they
// refunded or reset: that is what a second's delay can miss.
type refusals struct {
	shards [refusalShards]refusalShard
}

type refusalShard struct {
	// size is in bytes, and lets the common case of an empty shard go without the lock.
	size atomic.Int64
	// epoch counts this instance's amendments, so that an answer that one of them has overtaken is not kept.
	epoch atomic.Uint64

	mu   sync.Mutex
	seen map[keyID]sighting
}

// sighting is a record as it stood at the instant now, received at the given time.
type sighting struct {
	record   record
	now      int64
	received time.Time
	manual   bool
}

func (r *refusals) shard(id keyID) *refusalShard { return &r.shards[id.digest[0]%refusalShards] }

// answer refuses a call without Redis, if it can give every step a true result.
func (r *refusals) answer(steps []step) bool {
	known := true
	for i := range steps {
		st := &steps[i]
		shard := r.shard(st.id)
		st.epoch = shard.epoch.Load()
		known = known && shard.size.Load() > 0 && shard.recall(st)
	}
	if !known {
		return false
	}
	refused := false
	for i := range steps {
		st := &steps[i]
		var logs store.Logs
		used, banned := st.count(&logs).Used, st.record.banLeft(st.now) > 0
		st.fits = !banned && st.cost <= max(st.limit-used, 0)
		if st.mayBan && !st.fits && !banned && st.limit > 0 && used >= st.limit {
			return false // only Redis can start the ban
		}
		// A concurrency permit can come back at any moment, so its lack proves nothing.
		refused = refused || !st.fits && !st.shadow && (banned || !st.leased())
	}
	if refused {
		for i := range steps {
			steps[i].describe()
		}
	}
	return refused
}

// recall gives st its key's record and the present instant, if the record is fresh.
func (sh *refusalShard) recall(st *step) bool {
	sh.mu.Lock()
	seen, found := sh.seen[st.id]
	sh.mu.Unlock()
	if !found || seen.manual != st.manual {
		return false
	}
	// Counting from the reply's arrival, a wait can come out too long by the reply's journey, but never too short.
	age := time.Since(seen.received)
	st.record, st.now = seen.record, seen.now+age.Microseconds()*micro
	if st.manual {
		st.now = st.at * micro
	}
	return age < refusalLife && st.now >= seen.now && st.now-seen.now < int64(refusalLife)
}

// remember keeps the record of a step whose call Redis has refused.
func (r *refusals) remember(st *step) {
	sh, size := r.shard(st.id), int64(len(st.record)+refusalOverhead)
	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.dropLocked(st.id)
	if sh.epoch.Load() != st.epoch || sh.size.Load()+size > refusalShardBytes {
		return
	}
	if sh.seen == nil {
		sh.seen = make(map[keyID]sighting)
		time.AfterFunc(refusalLife, sh.empty)
	}
	sh.seen[st.id] = sighting{bytes.Clone(st.record), st.now, time.Now(), st.manual}
	sh.size.Add(size)
}

// outdate drops a record that a charge or a ban has added to.
func (r *refusals) outdate(id keyID) {
	if sh := r.shard(id); sh.size.Load() > 0 {
		sh.mu.Lock()
		sh.dropLocked(id)
		sh.mu.Unlock()
	}
}

// forget drops a record that an amendment may have lowered, and any answer still on its way.
func (r *refusals) forget(id keyID) {
	sh := r.shard(id)
	sh.mu.Lock()
	sh.epoch.Add(1)
	sh.dropLocked(id)
	sh.mu.Unlock()
}

func (sh *refusalShard) dropLocked(id keyID) {
	if seen, found := sh.seen[id]; found {
		sh.size.Add(-int64(len(seen.record) + refusalOverhead))
		delete(sh.seen, id)
	}
}

func (sh *refusalShard) empty() {
	sh.mu.Lock()
	sh.seen = nil
	sh.size.Store(0)
	sh.mu.Unlock()
}
