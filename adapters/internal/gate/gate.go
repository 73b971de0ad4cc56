// Package gate is the part of a middleware that is the same in every framework:
// its options, its mount in the engine, and the decision on a request.
//
// Throughout, C is the framework's type for a request and R that of its reject handler.
package gate

import (
	"context"
	"net/http"
	"sync"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// Options is what an adapter's Option functions set.
type Options[C, R any] struct {
	Identity  func(C) core.Identity
	Reject    R
	Admission bool
}

// Gate is one middleware.
type Gate[C, R any] struct {
	Reject R
	Mount  *driver.Mount

	engine     *core.Engine
	identifier *Identifier[C]
	// lends is set for a Middleware with an identity function.
	lends bool
	// borrowing is set for a Require without one. It gives the mount for requests that bring one along.
	borrowing func() *driver.Mount
}

// Middleware enforces the global and route policies. It panics if the engine refuses the mount.
func Middleware[C, R any, O ~func(*Options[C, R])](engine *core.Engine, opts []O) *Gate[C, R] {
	g, config := prepare(engine, opts)
	g.mount(config)
	if g.lends = g.identifier != nil; g.lends {
		offer(g.identifier)
	}
	return g
}

// BeforeAuth enforces the policies that come before authentication.
func BeforeAuth[C, R any, O ~func(*Options[C, R])](engine *core.Engine, opts []O) *Gate[C, R] {
	g, config := prepare(engine, opts)
	config.BeforeAuth = true
	g.mount(config)
	return g
}

// Require enforces one policy. It panics if there is none of that name.
func Require[C, R any, O ~func(*Options[C, R])](engine *core.Engine, policy string, opts []O) *Gate[C, R] {
	if policy == "" {
		panic("penstock: Require needs the name of a policy")
	}
	g, config := prepare(engine, opts)
	config.Require = policy
	if g.identifier != nil {
		g.mount(config)
		return g
	}
	g.identifier = latestOffer[C](engine)
	g.mount(config)
	// With net/http the routes are made before the Middleware that goes around them.
	g.borrowing = sync.OnceValue(func() *driver.Mount {
		config.Identity = true
		return mustMount(engine, config)
	})
	return g
}

func prepare[C, R any, O ~func(*Options[C, R])](engine *core.Engine, opts []O) (*Gate[C, R], driver.MountConfig) {
	if engine == nil {
		panic("penstock: the engine is nil; check the error that came with it")
	}
	var options Options[C, R]
	for _, set := range opts {
		set(&options)
	}
	g := &Gate[C, R]{Reject: options.Reject, engine: engine}
	if options.Identity != nil {
		g.identifier = &Identifier[C]{engine, options.Identity}
	}
	return g, driver.MountConfig{Admission: options.Admission}
}

func (g *Gate[C, R]) mount(config driver.MountConfig) {
	config.Identity = g.identifier != nil
	g.Mount = mustMount(g.engine, config)
}

func mustMount(engine *core.Engine, config driver.MountConfig) *driver.Mount {
	mount, err := driver.NewMount(engine, config)
	if err != nil {
		panic(err)
	}
	return mount
}

// Request is an adapter's view of a request.
type Request interface {
	core.Request
	// Watch returns a context that ends when the client leaves, and a function to call when the wait is over.
	Watch() (ctx context.Context, stop func())
}

// Visit is one request, through all the gates that it passes.
type Visit[C any] struct {
	Exchange driver.Exchange
	Context  C
	// Lent is the identity function of the latest Middleware that the request has passed, or nil.
	Lent       *Identifier[C]
	identifier *Identifier[C]
}

// Identity is that of core.Request.
func (v *Visit[C]) Identity() core.Identity { return v.identifier.identify(v.Context) }

// Reset readies the Visit for another request.
func (v *Visit[C]) Reset() {
	var none C
	v.Context, v.Lent, v.identifier = none, nil, nil
	v.Exchange.Reset()
}

// Decide decides a request, which takes as long as it is queued. The outcome is never Queued.
func (g *Gate[C, R]) Decide(v *Visit[C], r Request) driver.Outcome {
	mount := g.Mount
	v.identifier = g.identifier
	if g.lends {
		v.Lent = g.identifier
	} else if g.borrowing != nil && v.Lent != nil && v.Lent.engine == g.engine {
		mount, v.identifier = g.borrowing(), v.Lent
	}
	if outcome := mount.Decide(&v.Exchange, r); outcome != driver.Queued {
		return outcome
	}
	return wait(&v.Exchange, r)
}

func wait(x *driver.Exchange, r Request) driver.Outcome {
	ctx, stop := r.Watch()
	defer stop()
	return x.Wait(ctx)
}

// PrecedesRejectHandler reports whether a field is set before a reject handler runs. The
// Content-Type is not, as frameworks do not replace one that is there.
func PrecedesRejectHandler(name string) bool { return name != "Content-Type" }

// IsFinal reports whether a status ends the headers of a response.
func IsFinal(status int) bool {
	return status >= http.StatusOK || status == http.StatusSwitchingProtocols
}
