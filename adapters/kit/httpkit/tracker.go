package httpkit

import (
	"net/http"
	"reflect"
	"sync"
)

// tracker knows the requests that are inside a mount, so that one which reaches another,
// or the same one again, is recognised. The zero value is ready.
//
// The frameworks' own places for values would cost two allocations a request,
// and gin clears its one when a request is routed again.
type tracker struct {
	idle   sync.Pool
	shards [1 << shardBits]shard
}

// There are enough shards for a list to stay short under 100,000 requests at once.
const shardBits = 10

type shard struct {
	mu    sync.Mutex
	first *entry
}

// entry is one request in a tracker.
type entry struct {
	// exchange is an *Exchange[C]. It stays with the entry from one request to the next.
	exchange any
	// request is as the outermost mount got it.
	request *http.Request

	// shard is nil if the entry cannot be found again. Its lock guards what follows.
	shard *shard
	next  *entry
	// key is kept alive, so that no other object can get its address.
	key     any
	address uintptr
	// depth is the number of mounts that the request is inside.
	depth int
}

// enter returns the request's entry, and whether that is new. With a nil key it always is.
func (t *tracker) enter(key any, r *http.Request) (e *entry, isNew bool) {
	if key == nil {
		return t.newEntry(r), true
	}
	address := reflect.ValueOf(key).Pointer()
	s := t.shardOf(address)
	s.mu.Lock()
	if s.first != nil {
		e = s.find(address, r)
	}
	isNew = e == nil
	if isNew {
		e = t.newEntry(r)
		e.shard, e.key, e.address = s, key, address
		e.next, s.first = s.first, e
	}
	e.depth++
	s.mu.Unlock()
	return e, isNew
}

// rejoin is enter for a request that has an entry already. For any other it returns nil.
func (t *tracker) rejoin(key any, r *http.Request) *entry {
	address := reflect.ValueOf(key).Pointer()
	s := t.shardOf(address)
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.find(address, r)
	if e != nil {
		e.depth++
	}
	return e
}

// leave ends one enter or rejoin. It reports whether that was the last, and the entry is forgotten.
func (e *entry) leave() (last bool) {
	s := e.shard
	if s == nil {
		e.request = nil
		return true
	}
	s.mu.Lock()
	e.depth--
	last = e.depth == 0
	if last {
		link := &s.first
		for *link != e {
			link = &(*link).next
		}
		*link = e.next
		e.request, e.shard, e.next, e.key = nil, nil, nil, nil
	}
	s.mu.Unlock()
	return last
}

func (t *tracker) newEntry(r *http.Request) *entry {
	e, ok := t.idle.Get().(*entry)
	if !ok {
		e = new(entry)
	}
	e.request = r
	return e
}

func (t *tracker) shardOf(address uintptr) *shard {
	const spread = 0x9e3779b97f4a7c15 // Fibonacci hashing
	return &t.shards[uint64(address)*spread>>(64-shardBits)]
}

func (s *shard) find(address uintptr, r *http.Request) *entry {
	for e := s.first; e != nil; e = e.next {
		if e.address == address && e.isFor(r) {
			return e
		}
	}
	return nil
}

// isFor tells the entry's own request from a later one with the same key. A timeout
// middleware leaves a handler running while the framework uses its context again.
func (e *entry) isFor(r *http.Request) bool {
	if isSubrequest(r, e.request.RequestURI) {
		return false
	}
	return e.request.URL == r.URL || e.request.Context().Err() == nil
}
