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
	// exchange is the *Exchange[C] that the entry is part of.
	exchange any
	// request is as the outermost mount got it.
	request *http.Request

	// shard is nil while the entry is in no tracker. Its lock guards what follows.
	shard *shard
	next  *entry
	// key is kept alive, so that no other object can get its address.
	key     any
	address uintptr
	// depth is the number of mounts that the request is inside.
	depth int
}

// enter returns the entry of a request that is inside a mount already.
// For any other it returns nil, and spare becomes its entry.
func (t *tracker) enter(key any, r *http.Request, spare *entry) (outer *entry) {
	address := reflect.ValueOf(key).Pointer()
	s := t.shardOf(address)
	s.mu.Lock()
	if s.first != nil {
		outer = s.join(address, r)
	}
	if outer == nil {
		spare.request, spare.shard, spare.next, spare.key = r, s, s.first, key
		spare.address, spare.depth = address, 1
		s.first = spare
	}
	s.mu.Unlock()
	return outer
}

// rejoin is enter, but a request that has no entry is not given one.
func (t *tracker) rejoin(key any, r *http.Request) *entry {
	address := reflect.ValueOf(key).Pointer()
	s := t.shardOf(address)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.join(address, r)
}

func (e *entry) isTracked() bool { return e.shard != nil }

// leave ends one enter or rejoin. It reports whether that was the last, and the entry is forgotten.
func (e *entry) leave() (last bool) {
	s := e.shard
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

func (t *tracker) shardOf(address uintptr) *shard {
	const spread = 0x9e3779b97f4a7c15 // Fibonacci hashing
	return &t.shards[uint64(address)*spread>>(64-shardBits)]
}

// join returns the request's entry, if it has one, and counts one more mount for it.
func (s *shard) join(address uintptr, r *http.Request) *entry {
	for e := s.first; e != nil; e = e.next {
		if e.address == address && e.isFor(r) {
			e.depth++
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
