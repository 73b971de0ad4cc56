package lint

import (
	"slices"

	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/problem"
)

// warnOfRouteInKey reports each key that has route in it, under a policy whose requests
// all have the same pattern. Its author expects a budget for each endpoint, and gets one for all.
func warnOfRouteInKey(p *plan.Plan, top problem.Place, broader map[*plan.Route][]*plan.Route) {
	patterns := make(map[*plan.Policy][]string)
	note := func(route *plan.Route, policies []*plan.Policy) {
		for _, policy := range policies {
			if policy.Key.Reads(expr.Route) && len(patterns[policy]) < 2 && !slices.Contains(patterns[policy], route.Text) {
				patterns[policy] = append(patterns[policy], route.Text)
			}
		}
	}
	for i := range p.Routes {
		route := &p.Routes[i]
		note(route, route.Policies)
		if route.Exempt {
			continue
		}
		note(route, p.Global)
		for _, broad := range broader[route] {
			if !surelyReplaces(route, broad) {
				note(route, broad.Policies)
			}
		}
	}
	const fix = "For a budget for each endpoint, give each its own route block, or use path. For one budget, remove route."
	for i, policy := range p.Policies {
		if policy.Off || !policy.Bound || !policy.Key.Reads(expr.Route) {
			continue
		}
		at := top.Block("policy", i, policy.Name).In("key")
		switch found := patterns[policy]; len(found) {
		case 0:
			at.Report("Route in a key", "route is the pattern of a route block, and none applies here, so it does not tell endpoints apart. %s", fix)
		case 1:
			at.Report("Route in a key", "route is the pattern of a route block, and the only one here is %q, so all its endpoints share a budget. %s", found[0], fix)
		}
	}
}
