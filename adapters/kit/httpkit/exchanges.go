// Package httpkit is for writing the adapter of a framework that is built on net/http.
//
// Start with [Exchanges], which gives each request an [Exchange]. Pass that to
// kit.Mount's Decide. If the request is not admitted, [Exchange.Respond] answers it.
// If it is and has a hold, [Watch] follows its response to the end.
package httpkit

import (
	"net/http"
	"sync"

	"github.com/penstock-go/penstock/adapters/internal/body"
	"github.com/penstock-go/penstock/adapters/kit"
	"github.com/penstock-go/penstock/core/driver"
)

// Exchange is a [kit.Exchange] that is also the engine's view of its request, a [kit.Request].
type Exchange[C any] struct {
	view
	kit.Exchange[C]
	// Holds is where an adapter may keep the holds of the mounts that the request is inside.
	Holds []*Hold

	owner *Exchanges[C]
	entry entry

	// peeker stays for the next request at the same mount. Its timer is not for
	// another mount's requests, which testing/synctest may have put on another clock.
	peeker   *body.Peeker
	peekerOf *driver.Mount
}

// Exchanges holds the Exchange of each request that is inside a mount. An adapter
// has one in a package variable, and the zero value is ready for use.
type Exchanges[C any] struct {
	// Routed is for a router that follows URL.RawPath, and may read a path in a way of its
	// own. It returns that reading, which limits then apply to as well, or else "".
	Routed func(C) string
	// KeptBody, if set, returns the body if the framework has read and kept it, or else nil.
	KeptBody func(C) []byte

	tracker tracker
	idle    sync.Pool
}

// Enter returns the Exchange of a request that has reached a mount. [Exchange.Leave]
// must follow when the handler has returned.
//
// key is a pointer or a map that the framework keeps for the request, the same at
// every mount. With a nil key the Exchange is a new one, which no later mount finds.
func (t *Exchanges[C]) Enter(key any, c C, w http.ResponseWriter, r *http.Request) *Exchange[C] {
	x, ok := t.idle.Get().(*Exchange[C])
	if !ok {
		x = t.newExchange()
	}
	var outer *entry
	if key != nil {
		outer = t.tracker.enter(key, r, &x.entry)
	}
	if outer != nil {
		t.idle.Put(x)
		x = outer.exchange.(*Exchange[C])
	} else if anyTrail.Load() {
		x.resumeTrail(r)
	}
	x.Context, x.writer, x.request = c, w, r
	return x
}

func (t *Exchanges[C]) newExchange() *Exchange[C] {
	x := &Exchange[C]{owner: t}
	x.entry.exchange = x
	if t.Routed != nil {
		x.routed = func() string { return t.Routed(x.Context) }
	}
	return x
}

// Rejoin is Enter for a request that is inside a mount already. For any other it returns nil.
func (t *Exchanges[C]) Rejoin(key any, r *http.Request) *Exchange[C] {
	e := t.tracker.rejoin(key, r)
	if e == nil {
		return nil
	}
	return e.exchange.(*Exchange[C])
}

// Leave ends one Enter or Rejoin. The Exchange must not be used afterwards.
func (x *Exchange[C]) Leave() {
	if x.entry.isTracked() && !x.entry.leave() {
		return
	}
	x.writer, x.request = nil, nil
	if len(x.Holds) > 0 {
		clear(x.Holds)
		x.Holds = x.Holds[:0]
	}
	x.Reset()
	x.owner.idle.Put(x)
}
