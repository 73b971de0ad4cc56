package request

import (
	"slices"

	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
)

// This file says whether a policy applies to a caller of whom only some values are given.

// Certainly reports whether a condition, which may be nil, comes out as wanted for every request
// of the caller. That is not so if it hangs on a value that was not given, such as the method.
func (g *Given) Certainly(condition *expr.Node, want bool) bool {
	if condition == nil {
		return false
	}
	certainly := func(arg *expr.Node) bool { return g.Certainly(arg, want) }
	switch op := condition.Op; {
	case op == expr.Not:
		return g.Certainly(condition.Args[0], !want)
	case op == expr.Or && want, op == expr.And && !want:
		return slices.ContainsFunc(condition.Args, certainly)
	case op == expr.Or, op == expr.And:
		return !slices.ContainsFunc(condition.Args, func(arg *expr.Node) bool { return !certainly(arg) })
	}
	return g.knows(condition) && condition.Bool(g) == want
}

// knows reports whether every value that n reads was given. A user or a claim that was not is known to be absent.
func (g *Given) knows(n *expr.Node) bool {
	for source := range n.Sources() {
		_, given := g.caller.Values[source.String()]
		identity := source.Op == expr.User || source.Op == expr.Claim
		if !given && !identity && (source.Op != expr.IP || g.caller.IP == "") {
			return false
		}
	}
	return true
}

// HasKey reports whether the values lead to the caller's budget under a policy. The address
// may stand in for an empty part only if it was given, and the part is known to be empty.
func (g *Given) HasKey(policy *plan.Policy) bool {
	parts := []*expr.Node{policy.Key}
	if policy.Key.Op == expr.Items {
		parts = policy.Key.Args
	}
	for _, part := range parts {
		described := part.KeyParts(g, policy.IPv6Prefix)
		if len(described) == 0 || described[0].Source != expr.IP.String() {
			continue
		}
		if g.caller.IP == "" || (!part.Reads(expr.IP) && !g.knows(part)) {
			return false
		}
	}
	return true
}
