package core

import (
	"slices"

	"github.com/penstock-go/penstock/core/internal/routes"
)

// binding is one way in which a policy applies to requests.
type binding struct {
	policy *policy
	// route is nil if the policy is global or required.
	route     *route
	cost      *quantity
	readsBody bool
}

func newBindings(policies []*policy, by *route) []*binding {
	bindings := make([]*binding, len(policies))
	for i, p := range policies {
		b := &binding{policy: p, route: by, cost: &p.cost, readsBody: p.readsBody || (by != nil && by.readsBody)}
		if by != nil && by.cost != nil && p.countsOverTime() {
			b.cost = by.cost
		}
		bindings[i] = b
	}
	return bindings
}

// bound is what applies to a request.
type bound struct {
	bindings []*binding
	// exempt says that an exemption has spared it some policy.
	exempt bool
}

// bind finds the policies that the mount enforces on the request.
func (x *Exchange) bind() {
	v := &x.view
	switch p := v.plan; {
	case p.exemptWhen != nil && p.exemptWhen.Bool(v):
		x.bound = bound{exempt: true}
	case v.mount.config.Require != "":
		x.bound = bound{bindings: p.byName[v.mount.config.Require].required}
	default:
		if known := p.boundByAnswer[v.matches().Answer]; known != nil {
			x.bound = *known
		} else {
			x.bindMatches()
		}
	}
}

// bindAnswers does bindMatches' work at load, for the matches that the table has ready. It leaves out
// those where a policy's condition may decide which route stands, and long lists, which would multiply the plan's size.
func (p *plan) bindAnswers() {
	const longest = 16
	conditional := func(match routes.Match) bool {
		return slices.ContainsFunc(p.routes[match.Route].policies, func(p *policy) bool { return p.when != nil })
	}
	p.boundByAnswer = make([]*bound, len(p.table.Answers))
	x := Exchange{view: view{plan: p}}
	for i, matches := range p.table.Answers {
		if i == 0 || len(matches) > longest || (len(matches) > 1 && slices.ContainsFunc(matches, conditional)) {
			continue
		}
		x.view.matcher.Matches = matches
		if x.bindMatches(); len(x.bindings) <= longest {
			p.boundByAnswer[i] = &bound{slices.Clone(x.bindings), x.exempt}
		}
	}
}

func (x *Exchange) bindMatches() {
	p, matches := x.view.plan, x.view.matcher.Matches
	x.bound = bound{}
	for i := range matches {
		match := &matches[i]
		if len(matches) > 1 && x.replacer(match) != nil {
			continue
		}
		r := &p.routes[match.Route]
		x.exempt = x.exempt || (r.exempt && match.Strict)
		x.addBindings(r.bindings)
	}
	if len(p.global) > 0 && (!x.exempt || x.bite(x.bindings)) {
		x.addBindings(p.globalBindings)
	}
}

// addBindings copies only when a request has the plan's lists from several places.
func (x *Exchange) addBindings(more []*binding) {
	if len(x.bindings) == 0 {
		x.bindings = more
		return
	}
	x.joined = append(append(x.joined[:0], x.bindings...), more...)
	x.bindings = x.joined
}

// replacer returns a route that takes the place of a broader one, or nil.
func (x *Exchange) replacer(broad *routes.Match) *routes.Match {
	matches := x.view.matcher.Matches
	for i := range matches {
		narrow := &matches[i]
		if narrow == broad || !narrow.Strict {
			continue
		}
		r := &x.view.plan.routes[narrow.Route]
		if narrow.Pattern.Narrower(broad.Pattern) {
			if r.alwaysReplaces || (!r.inherit && x.bite(r.bindings)) {
				return narrow
			}
		} else if r.exempt && narrow.Pattern.NarrowerPath(broad.Pattern) && x.replacer(narrow) == nil {
			return narrow
		}
	}
	return nil
}

// bite reports whether the policy of any of the bindings is enforced on the request.
func (x *Exchange) bite(bindings []*binding) bool {
	return slices.ContainsFunc(bindings, func(b *binding) bool {
		x.view.bound = b.route
		return b.policy.mode == Enforce && (b.policy.when == nil || b.policy.when.Bool(&x.view))
	})
}
