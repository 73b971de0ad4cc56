// Package decide puts a request's charges to the counters, all or nothing, lets
// it wait in a queue, and settles it afterwards. It knows no HTTP: middleware
// and Limiters use it alike.
//
// Start reading at [Decider.Decide].
//
// Functions take a request's charges as an argument of their own, and copy what
// a queue or a store has to keep. That lets the charges stay on the caller's stack.
package decide

import (
	"hash/maphash"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/penstock-go/penstock/core/internal/algorithm"
	"github.com/penstock-go/penstock/core/internal/directory"
	"github.com/penstock-go/penstock/core/internal/queue"
	"github.com/penstock-go/penstock/core/internal/quietlog"
	"github.com/penstock-go/penstock/core/internal/timeline"
	"github.com/penstock-go/penstock/core/store"
)

// Decider holds all the counters and queues of one engine. It is safe for concurrent use.
type Decider struct {
	Clock *timeline.Timeline
	Log   *quietlog.Log
	// Directory is where an operator finds bans, blocks, overrides and refusals.
	Directory *directory.Directory
	// Names must be set if there is a store.
	Names Names
	// Listeners must be set before the first Install.
	Listeners Listeners

	version atomic.Pointer[Version]
	store   store.Store // nil if everything is counted in memory
	health  storeHealth
	room    *queue.Room
	// sightings is nil until an operator's page is mounted.
	sightings atomic.Pointer[sightings]
	closed    atomic.Bool

	// adjusts says that some charge may have an override, or a variant of its tier.
	adjusts    atomic.Bool
	overrides  overrides
	unnotified unnotified
	guesses    guesses
	pausing    sync.Mutex
	// noLine is what the store is told of a key for which nobody waits here.
	noLine store.Line

	// Each kind of key is hashed with a secret of its own, so that a caller can
	// neither aim at another's budget nor reach one of another kind.
	requestSeed, limiterSeed, overflowSeed maphash.Seed
	ipv4Secrets                            [2]uint64
}

// New returns a decider that has no policies until Install is called. shared may be nil.
func New(shared store.Store, clock *timeline.Timeline, log *quietlog.Log) *Decider {
	d := &Decider{
		Clock: clock, Log: log, store: shared, room: queue.NewRoom(clock), noLine: store.Line{Engine: rand.Uint32()},
		requestSeed: maphash.MakeSeed(), limiterSeed: maphash.MakeSeed(), overflowSeed: maphash.MakeSeed(),
		ipv4Secrets: [2]uint64{rand.Uint64(), rand.Uint64()},
	}
	d.Directory = d.newDirectory()
	return d
}

// HasStore reports whether counters can be shared with other instances.
func (d *Decider) HasStore() bool { return d.store != nil }

// Close refuses the waiters and stops the timers. Requests are still decided, but no longer queue.
func (d *Decider) Close() {
	d.closed.Store(true)
	d.room.Close()
	d.stopPinging()
	d.Directory.Close()
	for _, policy := range d.Version().policies {
		policy.counters.stopSweeping()
		if policy.marks != nil {
			policy.marks.counters.stopSweeping()
		}
	}
}

// instant is now as a rule sees it: calendars follow the wall clock.
func (d *Decider) instant(rule *algorithm.Rule, now int64) int64 {
	if rule.Calendar == nil {
		return now
	}
	return d.Clock.Wall(now)
}
