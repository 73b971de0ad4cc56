package plan

import (
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/problem"
)

// Mount is what a plan must know of one place where an adapter enforces it.
type Mount struct {
	// BeforeAuth enforces only the policies that come before authentication.
	BeforeAuth bool
	// Require names the one policy to enforce, in place of those that are bound.
	Require string
	// Identity says that the mount can tell who is calling.
	Identity bool
}

// Check reports what the plan needs and the mount lacks.
func (m Mount) Check(top problem.Place, p *Plan) {
	if m.Require != "" && p.ByName[m.Require] == nil {
		top.Report("Required policy is missing", "Require: %s", p.UnknownPolicy(m.Require))
		return
	}
	if m.Identity || m.BeforeAuth {
		return
	}
	reportIdentity(top.In("exempt_when"), p.ExemptWhen)
	enforced := map[*Policy]bool{p.ByName[m.Require]: true}
	if m.Require == "" {
		enforced = p.BoundPolicies()
		for i, route := range p.Routes {
			if route.Cost != nil {
				reportIdentity(top.Block("route", i, route.Text).In("cost"), route.Cost.Computed)
			}
		}
	}
	for _, policy := range p.Policies {
		if !enforced[policy] {
			continue
		}
		for _, e := range policy.Expressions {
			reportIdentity(e.At.ReportingTo(top), e.Node)
		}
	}
}

func reportIdentity(at problem.Place, n *expr.Node) {
	if n.Reads(expr.User, expr.Claim) {
		at.Report("Identity needed", "%s reads user or claim, but the middleware is not told who is calling. "+
			"Mount it after authentication with the option WithIdentity (the gateway: its --jwt flags).", at.Name())
	}
}

// BoundPolicies is the set of policies that are global, or that some route lists.
func (p *Plan) BoundPolicies() map[*Policy]bool {
	bound := make(map[*Policy]bool, len(p.Policies))
	for _, policy := range p.Global {
		bound[policy] = true
	}
	for i := range p.Routes {
		for _, policy := range p.Routes[i].Policies {
			bound[policy] = true
		}
	}
	return bound
}
