package core

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/request"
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
	Overage             int64
	// PeriodStart and PeriodEnd bound the calendar's present period under the request's anchor. They
	// are zero unless the policy has an anchor. BadAnchor says that the request's could not be read.
	PeriodStart, PeriodEnd time.Time
	BadAnchor              bool
	// Key is empty for Everyone.
	Key []KeyPart
}

// Explain works out what a Middleware with an identity would apply to a request. It counts nothing.
func (e *Engine) Explain(r Request) Explanation {
	version := e.decider.Version()
	reader := new(request.Reader)
	reader.Begin(&request.Mount{Mount: plan.Mount{Identity: true}, Decider: e.decider}, version, r, r.Method())
	why := Explanation{Client: reader.Addr(), Disabled: version.Plan.Disabled, ExemptWhen: reader.ExemptWhen()}

	reader.Match(nil)
	why.Routes = explainRoutes(version.Plan, reader)

	var charges request.Charges
	reader.Charge(&charges)
	reader.ChargeByBody(&charges)
	if err := reader.Err(); err != nil {
		why.FailStatus, why.FailDetail = err.Status, err.Detail
	}
	bound := reader.Bound()
	hasGlobal := slices.ContainsFunc(bound.Bindings, func(b *plan.Binding) bool { return b.Route == nil })
	why.GlobalWaived = !why.ExemptWhen && len(version.Plan.Global) > 0 && !hasGlobal
	for _, b := range bound.Bindings {
		i := slices.IndexFunc(why.Policies, func(p PolicyExplanation) bool { return p.Name == b.Policy.Name })
		if i < 0 {
			i = len(why.Policies)
			why.Policies = append(why.Policies, e.explainPolicy(reader, b, decide.Find(charges.All, version.Policy(b.Policy))))
		}
		if b.Route == nil {
			why.Policies[i].Global = true
		} else {
			why.Policies[i].Routes = append(why.Policies[i].Routes, b.Route.Text)
		}
	}
	return why
}

func explainRoutes(p *plan.Plan, reader *request.Reader) []RouteExplanation {
	matches := slices.Clone(reader.Matches().Matches)
	slices.SortFunc(matches, func(a, b routes.Match) int { return a.Route - b.Route })
	var explained []RouteExplanation
	for i := range matches {
		route := &p.Routes[matches[i].Route]
		why := RouteExplanation{Pattern: route.Text, Strict: matches[i].Strict, Exempt: route.Exempt}
		if by := p.Replacer(&matches[i], matches, reader); by != nil {
			why.ReplacedBy = p.Routes[by.Route].Text
		}
		explained = append(explained, why)
	}
	return explained
}

// explainPolicy takes a nil charge for a policy that does not count the request.
func (e *Engine) explainPolicy(reader *request.Reader, b *plan.Binding, charge *decide.Charge) PolicyExplanation {
	why := PolicyExplanation{Name: b.Policy.Name, Mode: Enforce}
	switch {
	case b.Policy.Shadow:
		why.Mode = Shadow
	case b.Policy.Off:
		why.Mode = Off
	}
	if tier := reader.Tier(b); tier == nil {
		why.RuledOut = true
	} else {
		why.Tier, why.TierExempt = tier.Name, tier.Exempt
	}
	if charge != nil {
		why.Counted = true
		why.Limit, why.Refill, why.Cost = charge.Limit, charge.Tier.Rule.Refill, charge.Cost
		why.Key = publicKey(reader.KeyParts(b.Policy))
		why.Overage, why.BadAnchor = charge.Tier.Rule.Overage, charge.Tier.BadAnchor
		why.PeriodStart, why.PeriodEnd = e.anchoredPeriod(charge.Tier)
	}
	return why
}

func (e *Engine) anchoredPeriod(tier *plan.Tier) (start, end time.Time) {
	if tier.Rule.Anchored == nil && tier.Computed.Anchor == nil {
		return time.Time{}, time.Time{}
	}
	clock, periods := e.decider.Clock, cmp.Or(tier.Rule.Anchored, tier.Rule.Calendar)
	from, to := periods.Bounds(clock.Wall(clock.Now()))
	return time.Unix(0, from).In(periods.Zone()), time.Unix(0, to).In(periods.Zone())
}
