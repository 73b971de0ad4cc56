package redisstore

import (
	"cmp"
	"maps"
	"runtime"
	"sync"
	"time"
	"weak"

	"github.com/penstock-go/penstock/core/store"
)

const (
	// defaultMaxKeys applies to a Rule that names no bound.
	defaultMaxKeys = 1_000_000
	// An eviction picks the least used of evictionSamples keys.
	evictionSamples = 16
	// sweepPause lies between two sweeps of a budget's sightings. A sweep holds the lock for sweepStride at a time.
	sweepPause  = 30 * time.Second
	sweepStride = 256
	// manualSpare is MANUAL_SPARE in lua/record.lua.
	manualSpare = time.Hour
	// usualRecord is the size of a record with no notes and no segments.
	usualRecord = recordHead + penaltySize + pairSize
)

// memory has Redis's latest answer for each key, for as long as the key lasts there.
type memory struct {
	budgets sync.Map // from Rule.Budget to *sightings
}

// sighting is a key's record as Redis showed it. It never changes.
type sighting struct {
	record record
	// rule and limit, with tag, are what it takes to ask about the key again.
	rule  *store.Rule
	limit int64
	// now is the instant that decided, and clock is the server's, in nanoseconds.
	now, clock int64
	// received is by sinceStart.
	received time.Duration
	// refused says that the call was refused. heavy says that the key is banned, or has used more than half its limit.
	manual, refused, heavy bool
	tag                    uint8
	// room spares the usual record an allocation of its own.
	room [usualRecord]byte
}

var processStart = time.Now()

// sinceStart is a monotonic clock that fits in one word.
func sinceStart() time.Duration { return time.Since(processStart) }

// instant is the present for an order, given sinceStart. It counts from the reply's arrival, so a wait
// can come out too long by the reply's journey, but never too short.
func (s *sighting) instant(o *order, now time.Duration) int64 {
	if o.manual {
		return o.at * micro
	}
	return s.now + (now-s.received).Microseconds()*micro
}

// stale reports whether the key has expired in Redis.
func (s *sighting) stale(now time.Duration) bool {
	life := max(time.Duration(s.record.expires()-s.now), refusalLife)
	if s.manual {
		life += manualSpare
	}
	return now-s.received > life
}

// follows reports whether s is no older than another sighting of the key. Replies can overtake each other.
func (s *sighting) follows(other *sighting) bool {
	if mine, its := s.record.mark(), other.record.mark(); mine.sameOrigin(its) {
		return mine.serial >= its.serial
	}
	return s.clock >= other.clock
}

// sightings are those of one budget. Each policy has its own bound, so a flood on one costs the others nothing.
type sightings struct {
	mu sync.Mutex
	// byKey is nil exactly when no sweep is to come.
	byKey map[[16]byte]*sighting
}

func (m *memory) of(rule *store.Rule) *sightings {
	known, found := m.budgets.Load(rule.Budget)
	if !found {
		known, _ = m.budgets.LoadOrStore(rule.Budget, new(sightings))
	}
	return known.(*sightings)
}

// find returns the latest sighting of a task's key, or nil.
func (m *memory) find(t *task) *sighting {
	all := m.of(t.rule)
	all.mu.Lock()
	seen := all.byKey[t.id.digest]
	all.mu.Unlock()
	if seen == nil || seen.manual != t.manual {
		return nil
	}
	return seen
}

// attach gives steps the sightings of their keys, before they are sent.
func (m *memory) attach(steps []step) {
	for i := range steps {
		steps[i].seen = m.find(&steps[i].task)
	}
}

// remember keeps the record that a step was answered with.
func (m *memory) remember(st *step, refused bool) {
	banned := st.record.banLeft(st.now) > 0
	// The last take of a run keeps the record for all of them. Leases change too fast to be worth keeping.
	needless := st.later > 0 || ((st.leased() || st.record.expires() == 0) && !refused && !banned)
	if needless && (st.seen == nil || st.later > 0) {
		return
	}
	next := &sighting{
		rule: st.rule, limit: st.limit, tag: st.id.tag,
		now: st.now, clock: st.clock, received: st.received, manual: st.manual, refused: refused,
		heavy: banned || 2*st.record.used() > st.limit-st.rule.Overage || (refused && !st.fits && st.record.used() > 0),
	}
	next.record = append(next.room[:0], st.record...)

	all := m.of(st.rule)
	all.mu.Lock()
	defer all.mu.Unlock()
	switch known := all.byKey[st.id.digest]; {
	case known == nil:
		if !needless && all.makeRoomLocked(cmp.Or(st.rule.MaxKeys, defaultMaxKeys), next) {
			all.byKey[st.id.digest] = next
		}
	case known != st.seen && !next.follows(known):
	case needless:
		delete(all.byKey, st.id.digest)
	default:
		all.byKey[st.id.digest] = next
	}
}

// makeRoomLocked reports whether there is room for a new key. A heavy key is never evicted.
func (all *sightings) makeRoomLocked(maxKeys int64, newcomer *sighting) bool {
	if all.byKey == nil {
		all.byKey = make(map[[16]byte]*sighting)
		all.sweepLater()
	}
	if int64(len(all.byKey)) < maxKeys {
		return true
	}
	var victim [16]byte
	var least *sighting
	sampled := 0
	for key, seen := range all.byKey { // which starts at a random place
		if seen.stale(newcomer.received) {
			victim, least = key, seen
			break
		}
		if !seen.heavy && (least == nil || seen.record.used() < least.record.used()) {
			victim, least = key, seen
		}
		sampled++
		if sampled >= evictionSamples && (least != nil || !newcomer.heavy || sampled >= 8*evictionSamples) {
			break
		}
	}
	if least != nil {
		delete(all.byKey, victim)
	}
	return least != nil
}

// sweepLater holds the sightings weakly, so that they go with their store.
func (all *sightings) sweepLater() {
	self := weak.Make(all)
	time.AfterFunc(sweepPause, func() {
		if alive := self.Value(); alive != nil {
			alive.sweep(sinceStart())
		}
	})
}

// eachLocked yields every sighting. It lets go of the lock now and then, so that no request waits long for it.
func (all *sightings) eachLocked(yield func([16]byte, *sighting) bool) {
	visited := 0
	for key, seen := range all.byKey {
		if !yield(key, seen) {
			return
		}
		visited++
		if visited%sweepStride == 0 {
			all.mu.Unlock()
			runtime.Gosched()
			all.mu.Lock()
		}
	}
}

// sweep forgets the keys that have expired in Redis.
func (all *sightings) sweep(now time.Duration) {
	all.mu.Lock()
	defer all.mu.Unlock()
	before := len(all.byKey)
	for key, seen := range all.eachLocked {
		if seen.stale(now) {
			delete(all.byKey, key)
		}
	}
	if len(all.byKey) == 0 {
		all.byKey = nil
		return
	}
	if len(all.byKey) < before/8 {
		all.byKey = maps.Collect(maps.All(all.byKey)) // a map never shrinks
	}
	all.sweepLater()
}
