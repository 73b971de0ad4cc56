// Package driver is for authors of adapters: it decides HTTP requests, and says
// what to answer. For a web framework, start with package adapters/kit, which builds on this one.
//
// An adapter makes a [Mount] for each middleware. For each request it calls
// [Mount.Decide] with an [Exchange], and acts on the [Outcome]. If the exchange
// has a [Hold], the adapter finishes that when the response has ended.
package driver

import (
	"sync"
	"sync/atomic"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/link"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/request"
)

// internals is what this package needs of an engine, and programs must not see.
type internals interface {
	AddMount(plan.Mount) (request.Mount, error)
	Shared() *sync.Map
	Watched() *atomic.Bool
	HasRejectionHooks() bool
	Report(*decide.Decision, []decide.Charge, *request.Reader)
	RejectionHook(policy string) func(*core.Rejection)
	AppendCharges([]decide.Charge, *core.Admission) []decide.Charge
	NewAdmission(outer *core.Admission, exempt bool, passedOver []string) (*core.Admission, *decide.Hold)
}

func internalsOf(engine *core.Engine) internals { return link.Internals(engine).(internals) }

// Shared is a place on the engine for what an adapter's middlewares have in
// common. As with a context, use a key of a type of your own.
func Shared(engine *core.Engine) *sync.Map { return internalsOf(engine).Shared() }

// MountConfig describes one place where an adapter enforces the engine. The zero
// value enforces the global and route policies, and knows no identity.
type MountConfig struct {
	// BeforeAuth enforces only those that are to come before authentication.
	BeforeAuth bool
	// Require names the one policy to enforce instead, wherever it is or is not bound.
	Require string
	// Identity says that Request.Identity can tell who is calling.
	Identity bool
	// Admission gives every request an Admission, not only those whose policies need one.
	Admission bool
	// Outgoing says that the requests are the program's own. In a queue they wait out a block, and have no default timeout.
	Outgoing bool
}

// Mount decides the requests that reach one middleware. It is safe for concurrent use.
type Mount struct {
	engine    internals
	reading   request.Mount
	admission bool
	// mayBeDirect says that the mount needs nothing that AdmitDirectly cannot give.
	mayBeDirect bool
	// watched says that somebody wants to hear of decisions, and hooked that the engine has rejection hooks.
	watched *atomic.Bool
	hooked  bool

	places *places
	// placed and counted are the mount's own part of the census. The lock of places guards them.
	placed, counted int
}

// NewMount registers a mount with an engine, or returns a *core.ConfigError if the
// config in force needs what the mount lacks. From then on, the engine refuses a
// reload that would break the mount.
func NewMount(engine *core.Engine, config MountConfig) (*Mount, error) {
	m := &Mount{engine: internalsOf(engine), admission: config.Admission}
	m.watched, m.hooked = m.engine.Watched(), m.engine.HasRejectionHooks()
	m.mayBeDirect = config.Require == "" && !config.Admission && !config.Outgoing
	var err error
	m.reading, err = m.engine.AddMount(plan.Mount{BeforeAuth: config.BeforeAuth, Require: config.Require, Identity: config.Identity})
	if err != nil {
		return nil, err
	}
	if config.Outgoing {
		m.reading.Patience = decide.AsOutgoingCall
	}
	m.places = placesOf(m.engine)
	m.SetPlaces(1)
	return m, nil
}
