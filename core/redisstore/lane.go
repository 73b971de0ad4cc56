package redisstore

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// A batch is full at fullBatch entries, or at fullRuns steps where runs make
	// them cheap. The length of a run must stay below outcomeFull.
	fullBatch = 64
	fullRuns  = 128
	// maxFlights lets Redis work on one full batch while the callers of another go on.
	maxFlights = 4
	// A lane is calm after calmAfter lone calls in a row that each took under 1/calmShare of the timeout.
	calmAfter = 32
	calmShare = 20
)

// lane is the group commit of one hash tag, or of a whole server. A batch leaves
// at once if none is in flight, and otherwise gathers steps until one lands or it is full.
// distance.go has the exception for a server that is far away.
type lane struct {
	store *Store
	tag   uint8

	mu      sync.Mutex
	waiting []*batch
	flights int
	// gathering says that one of the flights is a call of gather.
	gathering bool
	distance  distance
	calm      int
	// carried is the batch that its own caller is sending, until another caller waits behind it.
	carried   *batch
	carrier   *carrier
	spareKeys []*replyKey
	trouble
	backlog backlog
}

// submit puts the steps of one call into a batch.
func (l *lane) submit(ctx context.Context, steps []step) {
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
		l.waiting = append(l.waiting, l.newBatch())
	}
	l.waiting[len(l.waiting)-1].add(steps)
	b := l.departLocked()
	if b == nil && l.mayGatherLocked() {
		l.beginGatheringLocked()
		go func() { l.fly(l.gather()) }()
	}
	if b != nil && l.flights == 1 && l.calm >= calmAfter && l.store.canCarry(ctx) {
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

// submitAlone sends a step in a batch that has no other key, not even a reply key.
func (l *lane) submitAlone(st *step) {
	b := l.newBatch()
	alone := []step{*st}
	b.add(alone)
	*st = alone[0]
	b.left = time.Now()
	l.mu.Lock()
	l.flights++
	l.mu.Unlock()
	go l.fly(b)
}

// departLocked returns the batch that should leave now, if any.
func (l *lane) departLocked() *batch { return l.departBesideLocked(0) }

// departBesideLocked is departLocked where a batch that is not full may leave beside that many others.
func (l *lane) departBesideLocked(others int) *batch {
	if len(l.waiting) == 0 || l.behind() {
		return nil
	}
	b := l.waiting[0]
	if l.flights >= maxFlights || (l.flights > others && !b.full()) {
		return nil
	}
	l.waiting = slices.Delete(l.waiting, 0, 1)
	l.flights++
	l.launchLocked(b)
	return b
}

// launchLocked readies a batch for its flight.
func (l *lane) launchLocked(b *batch) {
	b.left = time.Now()
	if !b.writes {
		return
	}
	if n := len(l.spareKeys); n > 0 {
		b.replyKey, l.spareKeys = l.spareKeys[n-1], l.spareKeys[:n-1]
	} else {
		b.replyKey = l.newReplyKey()
	}
	b.replyKey.latest++
	b.number = b.replyKey.latest
	b.parts |= oncePart
}

// concludeLocked ends a batch's flight with the answer that its callers get.
func (l *lane) concludeLocked(b *batch, a answer, inDoubt bool) {
	b.over, b.answer, b.inDoubt = true, a, inDoubt
	if inDoubt && b.replyKey != nil {
		l.doubts = append(l.doubts, b)
		return
	}
	if b.replyKey != nil {
		l.spareKeys = append(l.spareKeys, b.replyKey)
	}
	l.learnLocked(b, &b.answer)
}

// land ends b's flight, and returns the batch that leaves in its place, if any.
// If the flight has ended already, the answer is a late one.
func (l *lane) land(b *batch, a answer, inDoubt bool) (next *batch) {
	l.mu.Lock()
	if b.over {
		if a.err == nil {
			l.learnLocked(b, new(a))
		}
		l.mu.Unlock()
		return nil
	}
	l.flights--
	if l.carried == b {
		l.carried = nil
	}
	took := time.Since(b.left)
	l.distance.note(took, b.size)
	l.calm = min(l.calm+1, calmAfter)
	if a.err != nil || b.calls > 1 || took > l.store.timeout/calmShare {
		l.calm = 0
	}
	l.concludeLocked(b, a, inDoubt)
	if a.err != nil && (inDoubt || isOutage(a.err)) {
		l.fallBehindLocked(a.err)
	}
	gather := a.err == nil && l.shouldGatherLocked(b)
	if gather {
		l.beginGatheringLocked()
	} else {
		next = l.departLocked()
	}
	l.mu.Unlock()
	close(b.landed)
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
	return l.mayGatherLocked()
}

// mayGatherLocked reports whether a batch is waiting that could leave before it is full.
func (l *lane) mayGatherLocked() bool {
	return !l.gathering && l.flights < l.distance.flights() && !l.waiting[0].full() && !l.behind()
}

func (l *lane) beginGatheringLocked() {
	l.gathering = true
	l.flights++
}

// gather lets the goroutines that are ready to run join the next batch, which would
// otherwise leave with the first of them and make the rest wait a round trip.
// It counts as a flight until then.
func (l *lane) gather() (next *batch) {
	runtime.Gosched()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.gathering = false
	l.flights--
	return l.departBesideLocked(l.distance.flights() - 1)
}
