package plan

import (
	"slices"

	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/routes"
)

// Binding is one way in which a policy applies to requests.
type Binding struct {
	Policy *Policy
	// Route is nil if the policy is global, or required by a mount.
	Route *Route
	// Cost is the route's if it has one, and otherwise the policy's.
	Cost      *Quantity
	ReadsBody bool
	// Method is set if the policy applies only because the request asks to be taken for that method.
	Method string
	// Uniform says that the policy is enforced, and gives every request the same charge but for its key:
	// there is no condition or tier to choose by, no number to compute, and no body to wait for.
	Uniform bool
}

// Under returns a copy of the binding that has a Method.
func (b Binding) Under(method string) *Binding {
	b.Method, b.Uniform = method, false
	return &b
}

func newBindings(policies []*Policy, route *Route) []*Binding {
	bindings := make([]*Binding, len(policies))
	for i, policy := range policies {
		b := &Binding{Policy: policy, Route: route, Cost: &policy.Cost, ReadsBody: policy.Reads(expr.Body)}
		if route != nil && route.Cost != nil {
			b.ReadsBody = b.ReadsBody || route.Cost.Computed.Reads(expr.Body)
			if policy.CountsOverTime() {
				b.Cost = route.Cost
			}
		}
		b.Uniform = b.Cost.Computed == nil && !b.ReadsBody && policy.isUniform()
		bindings[i] = b
	}
	return bindings
}

func (p *Policy) isUniform() bool {
	chooses := p.When != nil || len(p.Tiers) > 0
	computes := p.Base.Limit.Computed != nil || p.Base.Varies() || p.Queue.Ranks()
	return !chooses && !computes && !p.Shadow && !p.Idle
}

// Bound is what applies to a request.
type Bound struct {
	// Bindings must not be changed. A policy stands twice if two routes bind it.
	Bindings []*Binding
	// Exempt says that an exemption has spared the request some policy.
	Exempt bool
	// MethodMatters says that the request could get more limits under another method.
	MethodMatters bool
	// MayHold says that the request may have something to release, or its handler something to settle.
	MayHold bool
	// Plain is the policy if there is a single binding, which is Uniform, and the plan has no ExemptWhen.
	// PlainCost is what it charges.
	Plain     *Policy
	PlainCost int64
}

// complete works out what follows from the Bindings and Exempt.
func (b *Bound) complete(p *Plan) {
	b.MethodMatters = b.MethodMatters || p.ReadsMethod
	b.MayHold = b.Exempt && p.Settles
	for _, binding := range b.Bindings {
		b.MayHold = b.MayHold || binding.Policy.NeedsHold()
	}
	if len(b.Bindings) != 1 || p.ExemptWhen != nil {
		return
	}
	if only := b.Bindings[0]; only.Uniform {
		b.Plain, b.PlainCost = only.Policy, only.Cost.Fixed
	}
}

// Conditions is a request, as far as binding needs one.
type Conditions interface {
	// When reports whether the When of the binding's policy holds.
	When(b *Binding) bool
}

// Binder finds the policies of one request after another. The zero value is ready.
type Binder struct {
	bound Bound
	// joined is room for the bindings of a request that has them from several places.
	joined []*Binding
}

// Bind returns what applies to a request with this answer from the route table. It is valid until the next call.
func (b *Binder) Bind(p *Plan, answer *routes.Answer, request Conditions) *Bound {
	b.bound = Bound{}
	bound, matches, global := &b.bound, answer.Matches, p.global
	for i := range matches {
		match := &matches[i]
		if len(matches) > 1 && p.Replacer(match, matches, request) != nil {
			continue
		}
		route := &p.Routes[match.Route]
		bound.Exempt = bound.Exempt || (route.Exempt && match.Strict)
		bound.Bindings = b.join(bound.Bindings, p.withoutFreed(match, matches))
		if route.Cost.IsFree() && match.Strict {
			global = route.without(global) // or a global binding would charge what the route says is free
		}
	}
	// An exempt route waives the global policies only if no limited route remains.
	if len(global) > 0 && (!bound.Exempt || anyEnforced(bound.Bindings, request)) {
		bound.Bindings = b.join(bound.Bindings, global)
	}
	// A route for the request's own method matters only if it may have spared it some policy.
	spared := bound.Exempt || len(matches) > 1
	bound.MethodMatters = answer.OtherMethods || (spared && answer.AnyNamesMethods())
	bound.complete(p)
	return bound
}

// withoutFreed returns the bindings of a match, except for the policies that a narrower route makes free.
func (p *Plan) withoutFreed(broad *routes.Match, matches []routes.Match) []*Binding {
	bindings := p.Routes[broad.Route].bindings
	for i := range matches {
		narrow, route := &matches[i], &p.Routes[matches[i].Route]
		if route.Cost.IsFree() && narrow.Strict && narrow != broad && narrow.Pattern.Narrower(broad.Pattern) {
			bindings = route.without(bindings)
		}
	}
	return bindings
}

// without returns the bindings of the policies that the route does not list.
func (r *Route) without(bindings []*Binding) []*Binding {
	listed := func(b *Binding) bool { return slices.Contains(r.Policies, b.Policy) }
	if !slices.ContainsFunc(bindings, listed) {
		return bindings
	}
	return slices.DeleteFunc(slices.Clone(bindings), listed)
}

func (b *Binder) join(first, second []*Binding) []*Binding {
	if len(first) == 0 {
		return second
	}
	b.joined = append(b.joined[:0], first...)
	b.joined = append(b.joined, second...)
	return b.joined
}

// Replacer returns the match that takes the place of a broader one, or nil.
func (p *Plan) Replacer(broad *routes.Match, matches []routes.Match, request Conditions) *routes.Match {
	for i := range matches {
		narrow := &matches[i]
		if narrow != broad && narrow.Strict && p.replaces(narrow, broad, matches, request) {
			return narrow
		}
	}
	return nil
}

func (p *Plan) replaces(narrow, broad *routes.Match, matches []routes.Match, request Conditions) bool {
	route := &p.Routes[narrow.Route]
	if narrow.Pattern.Narrower(broad.Pattern) {
		return route.AlwaysReplaces || (!route.Inherit && anyEnforced(route.bindings, request))
	}
	// An exemption needs only the narrower path, so that "/api/health" frees a request from "GET /api/*".
	return route.Exempt && narrow.Pattern.NarrowerPath(broad.Pattern) && p.Replacer(narrow, matches, request) == nil
}

// anyEnforced reports whether some of the bindings could refuse the request.
func anyEnforced(bindings []*Binding, request Conditions) bool {
	return slices.ContainsFunc(bindings, func(b *Binding) bool {
		return b.Policy.Enforced() && (b.Policy.When == nil || request.When(b))
	})
}
