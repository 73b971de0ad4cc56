package redisstore

import (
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
	held map[store.Receipt]task
}

// hold starts renewing what a Take was granted, if that is a lease.
func (l *leases) hold(st *step) {
	if !st.leased() {
		return
	}
	held := st.task
	held.verb = renew
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held == nil {
		l.held = make(map[store.Receipt]task)
		time.AfterFunc(l.length/renewalsPerLease, l.renewAll)
	}
	l.held[st.receipt] = held
}

// settle stops renewing a lease that st releases, or renews it at its new size.
func (l *leases) settle(st *step) {
	if st.verb != store.Settle || !st.leased() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	held, found := l.held[st.receipt]
	if held.cost = st.cost + st.change; found && held.cost > 0 {
		l.held[st.receipt] = held
	} else {
		delete(l.held, st.receipt)
	}
}

func (l *leases) renewAll() {
	l.mu.Lock()
	steps := make([]step, 0, len(l.held))
	for _, held := range l.held {
		steps = append(steps, step{task: held})
	}
	l.mu.Unlock()

	// A batch at a time, so that requests do not queue behind them all.
	sortByTag(steps)
	for some := range slices.Chunk(steps, fullBatch) {
		l.store.exchange(some)
		l.review(some)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.held) == 0 {
		l.held = nil
	} else {
		time.AfterFunc(l.length/renewalsPerLease, l.renewAll)
	}
}

// review releases again any lease that a renewal may have brought back just after its release.
func (l *leases) review(renewals []step) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range renewals {
		st := &renewals[i]
		if _, held := l.held[st.receipt]; !held {
			l.store.arrears.add(st.undoing(st.receipt))
		} else if errors.Is(st.err, redis.ErrClosed) {
			delete(l.held, st.receipt)
		}
	}
}
