package nethttp

import (
	"hash/maphash"
	"net/http"
	"sync"

	"github.com/penstock-go/penstock/adapters/internal/gate"
)

// Visit is a gate.Request, and what the gates know of it.
type Visit[C any] struct {
	Request
	gate.Visit[C]
}

// Flight is the Visit of a request that is inside a gate.
type Flight[K comparable, C any] struct {
	Visit[C]
	// Endings are those of the gates that the request is inside, for an adapter that needs to find them again.
	Endings []*Ending

	// The bucket's lock guards these.
	key    K
	first  *http.Request
	gates  int
	next   *Flight[K, C]
	bucket *bucket[K, C]
}

// Flights finds a request's Flight by a pointer K that its framework keeps for
// the request. The frameworks' own places for values cost two allocations a
// request, and gin clears its one when a request is routed again.
type Flights[K comparable, C any] struct {
	buckets [256]bucket[K, C]
	// An idle Flight still points at its last plan, so it must be where the collector can take it.
	spares sync.Pool
}

type bucket[K comparable, C any] struct {
	mu   sync.Mutex
	head *Flight[K, C]
	_    [48]byte // a cache line to each
}

var flightSeed = maphash.MakeSeed()

// Enter returns the Flight of a request at a gate. Leave must follow.
func (t *Flights[K, C]) Enter(key K, c C, r *http.Request) *Flight[K, C] {
	b := &t.buckets[maphash.Comparable(flightSeed, key)%uint64(len(t.buckets))]
	b.mu.Lock()
	f := b.head
	for f != nil && (f.key != key || !f.isFor(r)) {
		f = f.next
	}
	isNew := f == nil
	if isNew {
		if f, _ = t.spares.Get().(*Flight[K, C]); f == nil {
			f = new(Flight[K, C])
		}
		f.key, f.first, f.bucket, f.next, b.head = key, r, b, b.head, f
	}
	f.gates++
	b.mu.Unlock()

	f.HTTP, f.Context = r, c
	if isNew {
		if p := PassageOf(r); p != nil { // the router is inside an httplimit middleware
			f.Exchange.Resume(p.Trail)
		}
	}
	return f
}

// isFor tells the Flight's own request from a later one with the same key. A timeout
// middleware leaves a handler running while the framework uses its context again.
func (f *Flight[K, C]) isFor(r *http.Request) bool {
	return f.first.URL == r.URL || f.first.Context().Err() == nil
}

// Leave ends one Enter.
func (t *Flights[K, C]) Leave(f *Flight[K, C]) {
	b := f.bucket
	b.mu.Lock()
	if f.gates--; f.gates > 0 {
		b.mu.Unlock()
		return
	}
	link := &b.head
	for *link != f {
		link = &(*link).next
	}
	*link = f.next
	b.mu.Unlock()

	var none K
	f.key, f.first, f.next, f.HTTP = none, nil, nil, nil
	if len(f.Endings) > 0 {
		clear(f.Endings)
		f.Endings = f.Endings[:0]
	}
	f.Reset()
	t.spares.Put(f)
}
