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

// Flight is the Visit of a request that is inside a gate. It then serves the next request with the same key.
type Flight[K, C any] struct {
	Visit[C]
	// Endings are those of the gates that the request is inside, for an adapter that needs to find them again.
	Endings []*Ending

	key   *K
	next  atomic.Pointer[Flight[K, C]]
	first *http.Request
	// gates counts those that the request is inside, or is dropped.
	gates atomic.Int32
	// stale says that no request has come since the last garbage collection.
	stale atomic.Bool
}

const (
	dropped    = -1
	bucketBits = 12
)

// Flights finds a request's Flight by an object that its framework keeps for the
// request, and uses again for later ones. The frameworks' own places for values cost two
// allocations a request, and gin clears its one when a request is routed again.
type Flights[K, C any] struct {
	// Each bucket is a list, newest first, that is read without the lock.
	buckets  [1 << bucketBits]atomic.Pointer[Flight[K, C]]
	mu       sync.Mutex
	dropping atomic.Bool
}

// Enter returns the Flight of a request at a gate. Leave must follow.
func (t *Flights[K, C]) Enter(key *K, c C, r *http.Request) *Flight[K, C] {
	f := t.of(key)
	switch {
	case f != nil && f.gates.CompareAndSwap(0, 1):
		f.begin(r)
	case f == nil || !f.join(r):
		f = t.add(key, r)
	}
	f.HTTP, f.Context = r, c
	return f
}

// Rejoin is Enter for a request that is inside a gate already. For any other it returns nil.
func (t *Flights[K, C]) Rejoin(key *K, r *http.Request) *Flight[K, C] {
	if f := t.of(key); f != nil && f.join(r) {
		return f
	}
	return nil
}

// Leave ends one Enter or Rejoin.
func (f *Flight[K, C]) Leave() { f.gates.Add(-1) }

// bucket goes by the key's address, which never changes on the heap. With a sync.Map a request took 170 more instructions.
func (t *Flights[K, C]) bucket(key *K) *atomic.Pointer[Flight[K, C]] {
	return &t.buckets[uint64(uintptr(unsafe.Pointer(key)))*0x9e3779b97f4a7c15>>(64-bucketBits)]
}

func (t *Flights[K, C]) of(key *K) *Flight[K, C] {
	f := t.bucket(key).Load()
	for f != nil && f.key != key {
		f = f.next.Load()
	}
	return f
}

func (f *Flight[K, C]) begin(r *http.Request) {
	f.first = r
	if f.stale.Load() {
		f.stale.Store(false)
	}
	if len(f.Endings) > 0 {
		clear(f.Endings)
		f.Endings = f.Endings[:0]
	}
	f.Reset()
	if p := PassageOf(r); p != nil { // the router is inside an httplimit middleware
		f.Exchange.Resume(&p.Trail)
	}
}

func (f *Flight[K, C]) join(r *http.Request) bool {
	for gates := f.gates.Load(); gates > 0 && f.isFor(r); gates = f.gates.Load() {
		if f.gates.CompareAndSwap(gates, gates+1) {
			return true
		}
	}
	return false
}

// isFor tells the Flight's own request from a later one with the same key. A timeout
// middleware leaves a handler running while the framework uses its context again.
func (f *Flight[K, C]) isFor(r *http.Request) bool {
	return f.first.URL == r.URL || f.first.Context().Err() == nil
}

func (t *Flights[K, C]) add(key *K, r *http.Request) *Flight[K, C] {
	f := &Flight[K, C]{key: key}
	f.gates.Store(1)
	f.begin(r)
	t.mu.Lock()
	f.next.Store(t.bucket(key).Load())
	t.bucket(key).Store(f)
	t.mu.Unlock()
	t.dropAfterCollection()
	return f
}

// dropAfterCollection lets go of idle Flights as a sync.Pool would, since they point at their last request and plan.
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
		if f.stale.Swap(true) && f.gates.CompareAndSwap(0, dropped) {
			link.Store(f.next.Load())
		} else {
			link, someKept = &f.next, true
		}
	}
	return someKept
}
