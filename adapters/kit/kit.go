// Package kit is for writing an adapter. It has the part that is the same in every
// framework: the options, the mount in the engine, and the decision on a request.
//
// An adapter makes a [Mount] for each middleware. For each request it calls
// [Mount.Decide] with the request's [Exchange], and then either runs the handler
// or sends the refusal. A call of [Mount.AdmitDirectly] ahead of that saves time.
// The subpackages do most of the rest for a family of frameworks: httpkit for those
// built on net/http, echokit for the versions of echo, and fiberkit for those of fiber.
//
// Throughout, C is the framework's type for a request, such as *gin.Context, and
// R is the type of the adapter's reject handler.
package kit

import (
	"context"
	"net/http"
	"sync"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// Options is what an adapter's Option functions set.
type Options[C, R any] struct {
	// Identity tells who is calling.
	Identity func(C) core.Identity
	// Reject answers a refused request in place of the engine.
	Reject R
	// Admission gives every request an admission, not only those whose policies need one.
	Admission bool
}

// Mount is one middleware. It is safe for concurrent use.
type Mount[C, R any] struct {
	// Reject is the program's reject handler, or the zero R.
	Reject R

	engine     *core.Engine
	driver     *driver.Mount
	identifier *identifier[C]
	lenders    *lenders[C]
	// lends is set for a Middleware with an identity function, which a Require further in may use.
	lends bool
	// borrowing is set for a Require without an identity function. It returns
	// the mount to use when the request has passed a Middleware that lends one.
	borrowing func() *driver.Mount
}

// Middleware enforces the global and route policies. It panics if one of them
// reads the caller's identity and the options have no function for that.
func Middleware[C, R any, O ~func(*Options[C, R])](engine *core.Engine, opts []O) *Mount[C, R] {
	m, config := newMount(engine, opts)
	m.register(config)
	if m.identifier != nil {
		m.lends = true
		m.lenders.add(m.identifier)
	}
	return m
}

// BeforeAuth enforces the policies that come before authentication.
func BeforeAuth[C, R any, O ~func(*Options[C, R])](engine *core.Engine, opts []O) *Mount[C, R] {
	m, config := newMount(engine, opts)
	config.BeforeAuth = true
	m.register(config)
	return m
}

// Require enforces one policy. It panics if the engine has none of that name.
func Require[C, R any, O ~func(*Options[C, R])](engine *core.Engine, policy string, opts []O) *Mount[C, R] {
	if policy == "" {
		panic("penstock: Require needs the name of a policy")
	}
	m, config := newMount(engine, opts)
	config.Require = policy
	if m.identifier != nil {
		m.register(config)
		return m
	}
	m.identifier = m.lenders.latest.Load()
	m.lenders.borrowed.Store(true)
	m.register(config)
	// With net/http the routes are made before the Middleware that goes around
	// them, so an identity function may turn up only with the first request.
	m.borrowing = sync.OnceValue(func() *driver.Mount {
		config.Identity = true
		twin := mustMount(engine, config)
		twin.SetPlaces(0) // its places are those of the first
		return twin
	})
	return m
}

func newMount[C, R any, O ~func(*Options[C, R])](engine *core.Engine, opts []O) (*Mount[C, R], driver.MountConfig) {
	if engine == nil {
		panic("penstock: the engine is nil; check the error that came with it")
	}
	var options Options[C, R]
	for _, set := range opts {
		set(&options)
	}
	m := &Mount[C, R]{Reject: options.Reject, engine: engine, lenders: lendersOf[C](engine)}
	if options.Identity != nil {
		m.identifier = &identifier[C]{engine, options.Identity}
	}
	return m, driver.MountConfig{Admission: options.Admission}
}

func (m *Mount[C, R]) register(config driver.MountConfig) {
	config.Identity = m.identifier != nil
	m.driver = mustMount(m.engine, config)
}

func mustMount(engine *core.Engine, config driver.MountConfig) *driver.Mount {
	mount, err := driver.NewMount(engine, config)
	if err != nil {
		panic(err)
	}
	return mount
}

// SetPlaces says in how many places the mount stands, which is one until then. It is for
// middleware that is made first and applied afterwards. To say two for any more is enough.
func (m *Mount[C, R]) SetPlaces(n int) { m.driver.SetPlaces(n) }

// Alone reports whether no request can pass another of the engine's mounts, or this one twice.
func (m *Mount[C, R]) Alone() bool { return m.driver.Alone() }

// NeedsTrail reports whether a request that the mount has admitted would be decided
// wrongly later, or its handler lack its admission, if its Exchange were lost.
func (m *Mount[C, R]) NeedsTrail(x *Exchange[C]) bool {
	return x.NeedsTrail() || (m.lends && m.lenders.areAmbiguous())
}

// Request is an adapter's view of a request.
type Request interface {
	core.Request
	// Watch is called if the request has to wait. It returns a context that ends
	// when the client leaves, and a function to call when the wait is over.
	Watch() (ctx context.Context, stop func())
}

// AdmitDirectly is that of driver.Mount: an optional call ahead of Decide, which admits a plain request in less time.
func (m *Mount[C, R]) AdmitDirectly(x *Exchange[C], r core.Request, to http.Header) bool {
	x.identifier = m.identifier
	if m.lends {
		x.lent = m.identifier
	}
	return m.driver.AdmitDirectly(&x.Exchange, r, to)
}

// Decide decides a request. It blocks while the request is in a queue, so the outcome is never Queued.
func (m *Mount[C, R]) Decide(x *Exchange[C], r Request) driver.Outcome {
	mount := m.driver
	x.identifier = m.identifier
	if m.lends {
		x.lent = m.identifier
	} else if m.borrowing != nil && x.lent != nil && x.lent.engine == m.engine {
		mount, x.identifier = m.borrowing(), x.lent
	}
	request := core.Request(r)
	outcome := mount.Decide(&x.Exchange, request)
	if outcome == driver.Queued {
		outcome = wait(&x.Exchange, r)
	}
	if outcome != driver.Admitted {
		return x.AnswerRPC(request, outcome)
	}
	return outcome
}

func wait(x *driver.Exchange, r Request) driver.Outcome {
	ctx, stop := r.Watch()
	defer stop()
	return x.Wait(ctx)
}
