package redisstore

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/penstock-go/penstock/core/store"
)

// renewalsPerLease leaves room for several renewals to fail before a lease lapses.
const renewalsPerLease = 6

// leases renews the concurrency permits that this instance holds.
type leases struct {
	store  *Store
	length time.Duration

	mu sync.Mutex
	// held is by the lease's id. It is nil exactly when no renewal is to come.
	held map[store.Receipt]lease
	// permits sums the leases of each key.
	permits map[keyID]int64
}

type lease struct {
	task
	// unsent says that the engine granted it by itself, and that Redis has not been told.
	unsent bool
}

// hold starts renewing what a Take was granted.
func (l *leases) hold(take *task) { l.put(lease{task: *take}) }

// holdUnsent has Redis learn of permits that were granted without it, with the next renewal.
func (l *leases) holdUnsent(add *task) { l.put(lease{task: *add, unsent: true}) }

func (l *leases) put(held lease) {
	held.verb = renew
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held == nil {
		l.held, l.permits = make(map[store.Receipt]lease), make(map[keyID]int64)
		time.AfterFunc(l.length/renewalsPerLease, l.renewAll)
	}
	l.held[held.receipt] = held
	l.permits[held.id] += held.cost
}

// resizeLocked gives a lease a new size. At 0 it is no longer renewed.
func (l *leases) resizeLocked(held lease, size int64) {
	l.permits[held.id] += size - held.cost
	if l.permits[held.id] == 0 {
		delete(l.permits, held.id)
	}
	held.cost = size
	if size > 0 {
		l.held[held.receipt] = held
	} else {
		delete(l.held, held.receipt)
	}
}

// permitsOf is how many permits of a key this instance holds.
func (l *leases) permitsOf(id keyID) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.permits[id]
}

// settle resizes or ends the leases that steps settle. It moves the steps that
// Redis has to be told of to the front, and returns those.
func (l *leases) settle(steps []step) []step {
	told := 0
	for i := range steps {
		if st := &steps[i]; st.verb != store.Settle || !st.leased() || l.settleOne(st) {
			steps[told], steps[i] = steps[i], steps[told]
			told++
		}
	}
	return steps[:told]
}

func (l *leases) settleOne(st *step) (redisKnows bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	held, found := l.held[st.receipt]
	if found {
		l.resizeLocked(held, max(st.cost+st.change, 0))
	}
	return !held.unsent
}

func (l *leases) renewAll() {
	l.renew(func(*lease) bool { return true })
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.held) == 0 {
		l.held, l.permits = nil, nil
	} else {
		time.AfterFunc(l.length/renewalsPerLease, l.renewAll)
	}
}

func (l *leases) sendUnsent() { l.renew(func(held *lease) bool { return held.unsent }) }

func (l *leases) renew(due func(*lease) bool) {
	var steps []step
	l.mu.Lock()
	for id, held := range l.held {
		if due(&held) && !l.store.laneOf(held.id).isBehind() {
			held.unsent = false
			l.held[id] = held
			steps = append(steps, step{task: held.task})
		}
	}
	l.mu.Unlock()

	// A batch at a time, so that requests do not queue behind them all.
	sortByTag(steps)
	for some := range slices.Chunk(steps, fullBatch) {
		l.store.exchange(context.Background(), some)
		l.review(some)
	}
}

// review releases again any lease that a renewal may have brought back just after its release.
func (l *leases) review(renewals []step) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range renewals {
		st := &renewals[i]
		if held, found := l.held[st.receipt]; !found {
			_ = l.store.laneOf(st.id).keep(st.refunding(st.receipt), true) // if it is dropped, the lease lapses
		} else if errors.Is(st.err, redis.ErrClosed) {
			l.resizeLocked(held, 0)
		}
	}
}
