package redisstore

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/penstock-go/penstock/core/store"
)

const (
	// A batch is full at fullBatch entries, or at fullRuns steps where runs make
	// them cheap. The length of a run must stay below outcomeFits.
	fullBatch = 64
	fullRuns  = 128
	// maxFlights lets Redis work on one full batch while the callers of another go on.
	maxFlights = 4
	// A lane is calm after calmAfter lone calls in a row that each took under 1/calmShare of the timeout.
	calmAfter = 32
	calmShare = 20
)

// errNotSent marks the failure of a batch that never left this process.
var errNotSent = errors.New("not sent, as Redis is failing")

// lane is the group commit of one hash tag, or of a whole server. A batch leaves
// at once if none is in flight, and otherwise gathers steps until one lands or it is full.
type lane struct {
	store *Store
	tag   uint8

	mu      sync.Mutex
	waiting []*batch
	flights int
	calm    int
	// carried is the batch that its own caller is sending, until another caller waits behind it.
	carried *batch
	carrier *carrier
	breaker
}

// submit puts the steps of one call into a batch.
func (l *lane) submit(steps []step) {
	l.mu.Lock()
	if l.outage != nil {
		l.asked = time.Now()
		b := l.outage
		l.mu.Unlock()
		for i := range steps {
			steps[i].batch = b
		}
		return
	}
	if n := len(l.waiting); n == 0 || l.waiting[n-1].full() {
		l.waiting = append(l.waiting, newBatch(0))
	}
	l.waiting[len(l.waiting)-1].add(steps)
	b := l.departLocked()
	if b != nil && l.flights == 1 && l.calm >= calmAfter && l.store.canCarry() {
		carrier := l.carrierLocked(b.left)
		l.carried = b
		l.mu.Unlock()
		b = l.carry(carrier, b)
	} else {
		if l.carried != nil {
			l.watch(l.carried, func() {})
			l.carried = nil
		}
		l.mu.Unlock()
	}
	if b != nil {
		go l.fly(b)
	}
}

// submitAlone sends a step in a batch of its own.
func (l *lane) submitAlone(st *step) {
	b := newBatch(0)
	if st.verb != store.Take {
		b.parts = fullPart
	}
	alone := []step{*st}
	b.add(alone)
	*st = alone[0]
	l.mu.Lock()
	l.flights++
	l.mu.Unlock()
	go l.fly(b)
}

// departLocked returns the batch that should leave now, if any.
func (l *lane) departLocked() *batch {
	if len(l.waiting) == 0 {
		return nil
	}
	b := l.waiting[0]
	if l.flights >= maxFlights || l.flights > 0 && !b.full() {
		return nil
	}
	l.waiting = slices.Delete(l.waiting, 0, 1)
	l.flights++
	b.left = time.Now()
	return b
}

// land ends b's flight, unless it has ended already, and returns the batch that
// leaves in its place, if any.
func (l *lane) land(b *batch, reply []byte, err error) (next *batch) {
	unreachable := isUnreachable(err)
	l.mu.Lock()
	if b.over {
		l.mu.Unlock()
		return nil
	}
	b.over = true
	l.flights--
	if l.carried == b {
		l.carried = nil
	}
	if l.calm = min(l.calm+1, calmAfter); err != nil || b.calls > 1 || time.Since(b.left) > l.store.timeout/calmShare {
		l.calm = 0
	}
	if unreachable {
		l.strikeLocked(err)
	} else {
		l.strikes = 0
	}
	if timedOut(err) { // or they would sit through a second timeout
		for _, waiting := range l.waiting {
			waiting.land(nil, notSent(err))
		}
		l.waiting = nil
	}
	gather := err == nil && l.shouldGatherLocked(b)
	if gather {
		l.flights++
	} else {
		next = l.departLocked()
	}
	l.mu.Unlock()
	if unreachable {
		go l.warnNeighbours(err)
	}
	b.land(reply, err)
	if gather {
		return l.gather()
	}
	return next
}

// shouldGatherLocked reports whether the lane has several callers, and nothing for Redis to get on with.
func (l *lane) shouldGatherLocked(landed *batch) bool {
	if len(l.waiting) == 0 {
		return l.flights == 0 && landed.calls > 1
	}
	return l.flights == 0 && !l.waiting[0].full()
}

// gather lets the goroutines that are ready to run join the next batch, which would
// otherwise leave with the first of them and make the rest wait a round trip.
// It counts as a flight until then.
func (l *lane) gather() (next *batch) {
	runtime.Gosched()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flights--
	return l.departLocked()
}

func notSent(cause error) error { return fmt.Errorf("%w: %w", errNotSent, cause) }
