package nethttp

import (
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/penstock-go/penstock/adapters/internal/gate"
)

// Visit is a gate.Request, and what the gates know of it.
type Visit[C any] struct {
	Request
	gate.Visit[C]
}

// Flight is the Visit of a request that is inside a gate.
type Flight[K, C any] struct {
	Visit[C]
	// Endings are those of the gates that the request is inside, for an adapter that needs to find them again.
	Endings []*Ending

	key   *K // held so that its address stays its own
	first *http.Request
	// state is idle, dropped, or the key's tag plus the number of gates that the request is inside.
	state atomic.Uint64
	// stale says that no request has come since the last garbage collection.
	stale atomic.Bool
	next  atomic.Pointer[Flight[K, C]]
}

const (
	idle, dropped = 0, 1
	gateBits      = 16
	gatesMask     = 1<<gateBits - 1
	bucketBits    = 10
)

// tagOf is a key's address, which on Go's heap never changes and has at most 48 bits
// that vary. One word for it and the count takes half the instructions of locks and a pool.
func tagOf[K any](key *K) uint64 { return uint64(uintptr(unsafe.Pointer(key))) << gateBits }

// Flights finds a request's Flight by an object that its framework keeps for the
// request. The frameworks' own places for values cost two allocations a
// request, and gin clears its one when a request is routed again.
type Flights[K, C any] struct {
	// Each bucket is a list of busy and idle Flights. mu is only for changing one.
	buckets  [1 << bucketBits]atomic.Pointer[Flight[K, C]]
	mu       sync.Mutex
	dropping atomic.Bool
}

func (t *Flights[K, C]) bucket(tag uint64) *atomic.Pointer[Flight[K, C]] {
	return &t.buckets[tag>>gateBits*0x9e3779b97f4a7c15>>(64-bucketBits)]
}

// Enter returns the Flight of a request at a gate. Leave must follow.
func (t *Flights[K, C]) Enter(key *K, c C, r *http.Request) *Flight[K, C] {
	f := t.Rejoin(key, r)
	if f == nil {
		f = t.take(tagOf(key))
		f.key, f.first = key, r
		if p := PassageOf(r); p != nil { // the router is inside an httplimit middleware
			f.Exchange.Resume(&p.Trail)
		}
	}
	f.HTTP, f.Context = r, c
	return f
}

// Rejoin is Enter for a request that is inside a gate already. For any other it returns nil.
func (t *Flights[K, C]) Rejoin(key *K, r *http.Request) *Flight[K, C] {
	tag := tagOf(key)
	for f := t.bucket(tag).Load(); f != nil; f = f.next.Load() {
		if f.state.Load()&^gatesMask == tag && f.join(tag, r) {
			return f
		}
	}
	return nil
}

func (f *Flight[K, C]) join(tag uint64, r *http.Request) bool {
	for state := f.state.Load(); state > tag && state < tag|gatesMask; state = f.state.Load() {
		if !f.state.CompareAndSwap(state, state+1) {
			continue
		}
		if f.isFor(r) {
			return true
		}
		f.Leave()
		break
	}
	return false
}

// isFor tells the Flight's own request from a later one with the same key. A timeout
// middleware leaves a handler running while the framework uses its context again.
func (f *Flight[K, C]) isFor(r *http.Request) bool {
	return f.first != nil && (f.first.URL == r.URL || f.first.Context().Err() == nil)
}

func (t *Flights[K, C]) take(tag uint64) *Flight[K, C] {
	bucket := t.bucket(tag)
	for f := bucket.Load(); f != nil; f = f.next.Load() {
		if f.state.Load() == idle && f.state.CompareAndSwap(idle, tag+1) {
			if f.stale.Load() {
				f.stale.Store(false)
			}
			return f
		}
	}
	f := new(Flight[K, C])
	f.state.Store(tag + 1)
	t.mu.Lock()
	f.next.Store(bucket.Load())
	bucket.Store(f)
	t.mu.Unlock()
	t.dropAfterCollection()
	return f
}

// Leave ends one Enter or Rejoin.
func (f *Flight[K, C]) Leave() {
	if f.state.Add(^uint64(0))&gatesMask > 0 {
		return
	}
	f.key, f.first, f.HTTP = nil, nil, nil
	if len(f.Endings) > 0 {
		clear(f.Endings)
		f.Endings = f.Endings[:0]
	}
	f.Reset()
	f.state.Store(idle)
}

// dropAfterCollection lets go of idle Flights as a sync.Pool would, since each points at its last plan.
func (t *Flights[K, C]) dropAfterCollection() {
	if !t.dropping.Swap(true) {
		runtime.AddCleanup(new(*byte), (*Flights[K, C]).dropStale, t)
	}
}

func (t *Flights[K, C]) dropStale() {
	t.dropping.Store(false)
	for i := range t.buckets {
		if bucket := &t.buckets[i]; bucket.Load() != nil && t.dropFrom(bucket) {
			t.dropAfterCollection()
		}
	}
}

func (t *Flights[K, C]) dropFrom(link *atomic.Pointer[Flight[K, C]]) (someKept bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for f := link.Load(); f != nil; f = f.next.Load() {
		if f.stale.Swap(true) && f.state.CompareAndSwap(idle, dropped) {
			link.Store(f.next.Load())
		} else {
			link, someKept = &f.next, true
		}
	}
	return someKept
}
