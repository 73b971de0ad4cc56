package core

import (
	"sync"
	"sync/atomic"

	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/link"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/problem"
	"github.com/penstock-go/penstock/core/internal/request"
)

// internals is an Engine as packages driver and admin see it. Being a type of its own
// keeps these methods out of the API that programs use.
type internals Engine

func init() {
	link.Internals = func(engine any) any { return (*internals)(engine.(*Engine)) }
}

// AddMount checks a mount against the config in force. From then on, a reload that would break it is refused.
func (e *internals) AddMount(mount plan.Mount) (request.Mount, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	top := problem.Top()
	mount.Check(top, e.decider.Version().Plan)
	if err := configError(top); err != nil {
		return request.Mount{}, err
	}
	e.mounts[mount] = true
	return request.Mount{Mount: mount, Decider: e.decider, Hints: &e.hints}, nil
}

func (e *internals) Decider() *decide.Decider { return e.decider }

// KeyOf returns the bytes that tell a budget from the others of its policy.
func (*internals) KeyOf(b *Budget) []byte { return b.charge.Key }

func (e *internals) Shared() *sync.Map { return &e.shared }

// Watched is set once Report has anyone to report to.
func (e *internals) Watched() *atomic.Bool { return &e.watchers.any }

func (e *internals) Report(decision *decide.Decision, charges []decide.Charge, reader *request.Reader) {
	(*Engine)(e).report(decision, charges, reader, "")
}

func (e *internals) HasRejectionHooks() bool {
	return e.options.onRejected != nil || len(e.options.policyHooks) > 0
}

// RejectionHook returns the program's hook for the requests that a policy refuses, or nil.
func (e *internals) RejectionHook(policy string) func(*Rejection) {
	if hook := e.options.policyHooks[policy]; hook != nil {
		return hook
	}
	return e.options.onRejected
}

// NewAdmission returns an admission, and its empty hold.
func (e *internals) NewAdmission(outer *Admission, exempt bool, passedOver []string) (*Admission, *decide.Hold) {
	a := &Admission{engine: (*Engine)(e), outer: outer, exempt: exempt, passedOver: passedOver}
	a.hold.Init(e.decider)
	return a, &a.hold
}

// AppendCharges appends the charges of an admission, after those of the earlier mounts.
func (e *internals) AppendCharges(charges []decide.Charge, a *Admission) []decide.Charge {
	if a.outer != nil {
		charges = e.AppendCharges(charges, a.outer)
	}
	return a.hold.AppendCharges(charges)
}
