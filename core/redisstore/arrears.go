package redisstore

import (
	"cmp"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/penstock-go/penstock/core/store"
)

const (
	maxArrears   = 10_000
	arrearsPause = 100 * time.Millisecond
)

// arrears sends failed releases and settlements again, for as long as a lease lasts.
type arrears struct {
	store *Store

	mu   sync.Mutex
	owed []arrear
	// count includes those being sent. A retry is to come exactly when it is above 0.
	count int
}

type arrear struct {
	task
	since time.Time
}

// untouched reports whether an error proves that Redis has changed nothing.
func untouched(err error) bool {
	if netErr, is := errors.AsType[*net.OpError](err); is && netErr.Op == "dial" {
		return true
	}
	return errors.Is(err, errNotSent) || isReply(err) && !strings.Contains(err.Error(), "user_script")
}

// worthRetrying reports whether sending a Settle again cannot count twice.
func (st *step) worthRetrying() bool {
	return !errors.Is(st.err, redis.ErrClosed) && (st.leased() || untouched(st.err))
}

// addOrphan releases the lease that a failed Take may have been granted.
func (a *arrears) addOrphan(take *step) {
	if take.verb == store.Take && take.leased() && !untouched(take.err) {
		a.add(take.undoing(take.receipt))
	}
}

func (a *arrears) add(settle step) {
	if !settle.worthRetrying() {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.count == maxArrears {
		return
	}
	a.owed = append(a.owed, arrear{settle.task, time.Now()})
	if a.count++; a.count == 1 {
		time.AfterFunc(arrearsPause, a.retryAll)
	}
}

func (a *arrears) retryAll() {
	a.mu.Lock()
	owed := a.owed
	a.owed = nil
	a.mu.Unlock()

	var left []arrear
	steps := make([]step, min(len(owed), fullBatch))
	// In the order of their tags, exchange leaves the steps where they are.
	slices.SortStableFunc(owed, func(a, b arrear) int { return cmp.Compare(a.id.tag, b.id.tag) })
	for some := range slices.Chunk(owed, fullBatch) {
		for i, arrear := range some {
			steps[i] = step{task: arrear.task}
		}
		a.store.exchange(steps[:len(some)])
		for i, arrear := range some {
			if steps[i].err == nil {
				a.store.refusals.forget(arrear.id)
			} else if steps[i].worthRetrying() && time.Since(arrear.since) < a.store.leases.length {
				left = append(left, arrear)
			}
		}
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	a.owed = append(left, a.owed...)
	if a.count = len(a.owed); a.count > 0 {
		time.AfterFunc(arrearsPause, a.retryAll)
	}
}
