package request

import (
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
	value, certain := condition.PartialBool(g, g.knowsSource)
	return certain && value == want
}

// knows reports whether every value that n reads was given.
func (g *Given) knows(n *expr.Node) bool { return n.ReadsOnly(g.knowsSource) }

// knowsSource takes a user or a claim that was not given for one that is known to be absent.
func (g *Given) knowsSource(source *expr.Node) bool {
	_, given := g.caller.Values[source.String()]
	isIdentity := source.Op == expr.User || source.Op == expr.Claim
	return given || isIdentity || (source.Op == expr.IP && g.caller.IP != "")
}

// HasKey reports whether the values lead to the caller's budget under a policy. The address
// may stand in for an empty part only if it was given, and the part is known to be empty.
func (g *Given) HasKey(policy *plan.Policy) bool {
	for _, part := range policy.Key.Parts() {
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
