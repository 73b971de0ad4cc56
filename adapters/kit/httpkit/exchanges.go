// Package httpkit is what adapters share whose frameworks are built on net/http.
//
// [Exchanges] finds a request's [Exchange], which shows the request to the
// engine. The Exchange also answers a request that is not admitted, and a
// [Hold] follows the response to one that is.
package httpkit

import (
	"net/http"
	"reflect"
	"sync"

	"github.com/penstock-go/penstock/adapters/internal/body"
	"github.com/penstock-go/penstock/adapters/kit"
	"github.com/penstock-go/penstock/core/driver"
)

// Exchange is a [kit.Exchange] that is also the engine's view of its request, a [kit.Request].
type Exchange[C any] struct {
	kit.Exchange[C]
	// Holds is where an adapter may keep the holds of the mounts that the request is inside.
	Holds []*Hold

	request *http.Request // as the latest mount got it
	first   *http.Request // as the outermost mount got it
	writer  http.ResponseWriter
	owner   *Exchanges[C]

	// peeker stays for the next request at the same mount. Its timer is not for
	// another mount's requests, which testing/synctest may have put on another clock.
	peeker   *body.Peeker
	peekerOf *driver.Mount

	// shard is nil if the Exchange cannot be found again. Its lock guards depth.
	shard *shard[C]
	// key is kept alive, so that no other object can get its address.
	key any
	// depth is the number of mounts that the request is inside.
	depth int
}

// Exchanges holds the Exchange of each request that is inside a mount. An adapter
// has one in a package variable, and the zero value is ready for use.
//
// The frameworks' own places for values would cost two allocations a request,
// and gin clears its one when a request is routed again.
type Exchanges[C any] struct {
	// Routed, if set, corrects the results of core.Request's Path for a router that reads paths in its own way.
	Routed func(c C, raw, routed string) (string, string)
	// KeptBody, if set, returns the body if the framework has read and kept it, or else nil.
	KeptBody func(C) []byte

	idle   sync.Pool
	shards [1 << shardBits]shard[C]
}

// There are enough shards for a list to stay short under 100,000 requests at once.
const shardBits = 10

type shard[C any] struct {
	mu      sync.Mutex
	entries []entry[C]
}

type entry[C any] struct {
	address  uintptr // of the key
	exchange *Exchange[C]
}

// Enter returns the Exchange of a request that has reached a mount. [Exchange.Leave]
// must follow when the handler has returned.
//
// key is a pointer or a map that the framework keeps for the request, the same at
// every mount. With a nil key the Exchange is a new one, which no later mount finds.
func (t *Exchanges[C]) Enter(key any, c C, w http.ResponseWriter, r *http.Request) *Exchange[C] {
	var x *Exchange[C]
	if key == nil {
		x = t.begin(r)
	} else {
		s, address := t.locate(key)
		s.mu.Lock()
		x = s.find(address, r)
		if x == nil {
			x = t.begin(r)
			x.shard, x.key = s, key
			s.entries = append(s.entries, entry[C]{address, x})
		}
		x.depth++
		s.mu.Unlock()
	}
	x.Context, x.writer, x.request = c, w, r
	return x
}

// Rejoin is Enter for a request that is inside a mount already. For any other it returns nil.
func (t *Exchanges[C]) Rejoin(key any, r *http.Request) *Exchange[C] {
	s, address := t.locate(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	x := s.find(address, r)
	if x != nil {
		x.depth++
	}
	return x
}

// Leave ends one Enter or Rejoin. The Exchange must not be used afterwards.
func (x *Exchange[C]) Leave() {
	if x.shard != nil && !x.shard.leave(x) {
		return
	}
	x.request, x.first, x.writer = nil, nil, nil
	x.shard, x.key = nil, nil
	if len(x.Holds) > 0 {
		clear(x.Holds)
		x.Holds = x.Holds[:0]
	}
	x.Reset()
	x.owner.idle.Put(x)
}

func (t *Exchanges[C]) begin(r *http.Request) *Exchange[C] {
	x, ok := t.idle.Get().(*Exchange[C])
	if !ok {
		x = &Exchange[C]{owner: t}
	}
	x.first = r
	if trail := trailOf(r); trail != nil {
		x.Resume(trail)
	}
	return x
}

func (t *Exchanges[C]) locate(key any) (s *shard[C], address uintptr) {
	const spread = 0x9e3779b97f4a7c15 // Fibonacci hashing
	address = reflect.ValueOf(key).Pointer()
	return &t.shards[uint64(address)*spread>>(64-shardBits)], address
}

func (s *shard[C]) find(address uintptr, r *http.Request) *Exchange[C] {
	for _, e := range s.entries {
		if e.address == address && e.exchange.isFor(r) {
			return e.exchange
		}
	}
	return nil
}

// isFor tells the Exchange's own request from a later one with the same key. A timeout
// middleware leaves a handler running while the framework uses its context again.
func (x *Exchange[C]) isFor(r *http.Request) bool {
	if isSubrequest(r, x.first.RequestURI) {
		return false
	}
	return x.first.URL == r.URL || x.first.Context().Err() == nil
}

// leave reports whether the request has left its last mount, and then forgets it.
func (s *shard[C]) leave(x *Exchange[C]) (last bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	x.depth--
	if x.depth > 0 {
		return false
	}
	end := len(s.entries) - 1
	for i := range end {
		if s.entries[i].exchange == x {
			s.entries[i] = s.entries[end]
			break
		}
	}
	s.entries[end] = entry[C]{}
	s.entries = s.entries[:end]
	return true
}
