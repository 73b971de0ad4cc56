package decide

import (
	"sync"
	"sync/atomic"
	"time"
)

// StoreStatus has the fields of core.StoreMetrics, which describes them.
type StoreStatus struct {
	Configured bool
	Failing    bool
	Errors     int64
	LastErr    error
}

// storeHealth follows the answers of the store.
type storeHealth struct {
	failing atomic.Bool
	// asked says that the store has been called since the latest ping was due.
	asked atomic.Bool
	// spared says that the latest ping was left out. Only pings use it.
	spared   bool
	listener atomic.Pointer[func(took time.Duration, err error)]

	mu       sync.Mutex // guards what follows
	errors   int64
	lastErr  error
	stopPing func()
}

// OnStoreCall has f told of each call of the store, in place of any earlier function.
func (d *Decider) OnStoreCall(f func(took time.Duration, err error)) { d.health.listener.Store(&f) }

// StoreStatus says how the store is doing.
func (d *Decider) StoreStatus() StoreStatus {
	h := &d.health
	h.mu.Lock()
	defer h.mu.Unlock()
	return StoreStatus{Configured: d.HasStore(), Failing: h.failing.Load(), Errors: h.errors, LastErr: h.lastErr}
}

// noteStoreCall records how a call of the store ended.
func (d *Decider) noteStoreCall(started int64, err error) {
	h := &d.health
	if listener := h.listener.Load(); listener != nil {
		(*listener)(time.Duration(d.Clock.Now()-started), err)
	}
	// Looking first, here and below, spares a healthy store's callers a write to shared memory.
	if !h.asked.Load() {
		h.asked.Store(true)
	}
	d.noteStoreHealth(err)
}

// noteStoreHealth records whether the store answers.
func (d *Decider) noteStoreHealth(err error) {
	h := &d.health
	if err == nil {
		if h.failing.Load() && h.failing.CompareAndSwap(true, false) {
			d.Log.Warn("", "penstock: the store answers again")
		}
		return
	}
	h.mu.Lock()
	h.errors++
	h.lastErr = err
	h.failing.Store(true)
	h.mu.Unlock()
	d.Log.Warn("", "penstock: the store is failing; on_store_error is in force", "error", err)
}
