package core

import (
	"net/netip"
	"slices"

	"github.com/penstock-go/penstock/core/internal/routes"
)

// Explanation says which policies apply to a request, and why.
type Explanation struct {
	// Client is the address that the request counts as coming from; the zero Addr for a unix socket.
	Client netip.Addr
	// Disabled and ExemptWhen say that Config.Disabled, or Config.ExemptWhen, frees the request.
	Disabled, ExemptWhen bool
	// GlobalWaived says that an exempt route frees it from the global policies.
	GlobalWaived bool
	// Routes are in the order of the config.
	Routes   []RouteExplanation
	Policies []PolicyExplanation
	// FailStatus, if not 0, is what the request is answered with because of its body or path, for the reason in FailDetail.
	FailStatus int
	FailDetail string
}

// RouteExplanation is a route that the request matches.
type RouteExplanation struct {
	Pattern string
	// Strict is false for an unusual spelling of the path or method, which gets the route's limits but not its relief.
	Strict, Exempt bool
	// ReplacedBy is the pattern of the narrower route that takes its place, or "".
	ReplacedBy string
}

// PolicyExplanation is a policy that is bound to the request.
type PolicyExplanation struct {
	Name string
	// Routes are the patterns that bind it; Global says that Config.Global does.
	Routes []string
	Global bool
	Mode   Mode
	// RuledOut says that its When does not hold.
	RuledOut bool
	// Tier is "" for the policy's own numbers.
	Tier       string
	TierExempt bool
	// Counted says that the policy counts the request. Only then are the rest set.
	Counted             bool
	Limit, Refill, Cost int64
	// Key is empty for Everyone.
	Key []KeyPart
}

// Explain works out what a Middleware with an identity would apply to a request. It counts nothing.
func (e *Engine) Explain(r Request) Explanation {
	var x Exchange
	v := &x.view
	x.begin(e, e.plan.Load(), false)
	v.begin(&Mount{engine: e, identifies: true}, x.plan, r)
	x.request = v
	why := Explanation{Client: v.Addr(), Disabled: x.plan.config.Disabled}
	why.ExemptWhen = x.plan.exemptWhen != nil && x.plan.exemptWhen.Bool(v)
	x.bind()
	why.Routes = x.explainRoutes()
	why.GlobalWaived = !why.ExemptWhen && len(x.plan.global) > 0 &&
		!slices.ContainsFunc(x.bindings, func(b *binding) bool { return b.route == nil })
	for _, b := range x.bindings {
		if x.enforces(b.policy) {
			x.stake(b)
		}
	}
	if v.untrusted != nil {
		why.FailStatus, why.FailDetail = v.untrusted.Status, v.untrusted.Detail
	}
	for _, b := range x.bindings {
		i := slices.IndexFunc(why.Policies, func(p PolicyExplanation) bool { return p.Name == b.policy.name })
		if i < 0 {
			i, why.Policies = len(why.Policies), append(why.Policies, x.explainPolicy(b))
		}
		if b.route == nil {
			why.Policies[i].Global = true
		} else {
			why.Policies[i].Routes = append(why.Policies[i].Routes, b.route.text)
		}
	}
	return why
}

func (x *Exchange) explainRoutes() []RouteExplanation {
	var matches []*routes.Match
	for i := range x.view.matches().Matches {
		matches = append(matches, &x.view.matcher.Matches[i])
	}
	slices.SortFunc(matches, func(a, b *routes.Match) int { return a.Route - b.Route })
	var explained []RouteExplanation
	for _, match := range matches {
		r := &x.plan.routes[match.Route]
		why := RouteExplanation{Pattern: r.text, Strict: match.Strict, Exempt: r.exempt}
		if by := x.replacer(match); by != nil {
			why.ReplacedBy = x.plan.routes[by.Route].text
		}
		explained = append(explained, why)
	}
	return explained
}

func (x *Exchange) explainPolicy(b *binding) PolicyExplanation {
	v, p := &x.view, b.policy
	v.bound = b.route
	why := PolicyExplanation{Name: p.name, Mode: p.mode, RuledOut: p.when != nil && !p.when.Bool(v)}
	if !why.RuledOut {
		t := p.tierFor(v)
		why.Tier, why.TierExempt = t.name, t.exempt
	}
	if c := claimOn(x.claims, p); c != nil {
		why.Counted, why.Limit, why.Refill, why.Cost, why.Key = true, c.Limit, c.Rule.Refill, c.Cost, x.keyParts(p)
	}
	return why
}
