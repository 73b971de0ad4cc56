package lint

import (
	"net/netip"
	"slices"

	"github.com/penstock-go/penstock/core/internal/clientaddr"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/problem"
)

// The reasoning about conditions here is sound but not complete: it may miss a
// tier that no request reaches, but never names one that some request does.

func warnOfDeadTiers(p *plan.Policy, in problem.Place, exemptWhen *expr.Node) {
	for i := range p.Tiers {
		t := &p.Tiers[i]
		at := in.Block("tier", i, t.Name).In("when")
		// A request that reaches the tier meets all the conditions of one of these cases.
		var cases [][]*expr.Node
		for _, option := range operands(t.When, expr.Or) {
			cases = append(cases, slices.Concat(operands(option, expr.And), operands(p.When, expr.And)))
		}
		if cases = slices.DeleteFunc(cases, contradictory); len(cases) == 0 {
			at.Report("Unreachable tier", "No request that the policy applies to can meet this condition. Correct it, or remove the tier.")
			continue
		}
		if cases = without(cases, exemptWhen); len(cases) == 0 {
			at.Report("Unreachable tier", "exempt_when frees every request that meets this condition. Narrow that, or remove the tier.")
			continue
		}
		for j := range i {
			if cases = without(cases, p.Tiers[j].When); len(cases) == 0 {
				at.Report("Unreachable tier", "The first tier that holds wins, and no request that meets this condition gets past the tier %q. Put the narrower tier first.", p.Tiers[j].Name)
				break
			}
		}
	}
}

// operands flattens a chain of && or of ||.
func operands(n *expr.Node, op expr.Op) []*expr.Node {
	var found []*expr.Node
	for todo := []*expr.Node{n}; n != nil && len(todo) > 0; {
		if n, todo = todo[0], todo[1:]; n.Op == op {
			todo = append(todo, n.Args...)
		} else {
			found = append(found, n)
		}
	}
	return found
}

// without drops the cases in which a condition is sure to hold.
func without(cases [][]*expr.Node, condition *expr.Node) [][]*expr.Node {
	for _, option := range operands(condition, expr.Or) {
		needs := operands(option, expr.And)
		cases = slices.DeleteFunc(cases, func(facts []*expr.Node) bool {
			return everyHolds(needs, func(need *expr.Node) bool { return follows(need, facts) })
		})
	}
	return cases
}

func contradictory(facts []*expr.Node) bool {
	return slices.ContainsFunc(facts, func(fact *expr.Node) bool {
		opposite := expr.Apply(expr.Not, fact)
		return opposite.Err == nil && follows(opposite, facts)
	})
}

func follows(need *expr.Node, facts []*expr.Node) bool {
	if need.IsConstant() {
		return need.Bool(nil)
	}
	return slices.ContainsFunc(facts, func(fact *expr.Node) bool {
		return sameTree(fact, need) || pinImplies(fact, need) || boundImplies(fact, need) || rangesImply(fact, need)
	})
}

func everyHolds[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

func sameTree(a, b *expr.Node) bool {
	return a.Op == b.Op && a.Name == b.Name && !a.Reads(expr.Func) && slices.EqualFunc(a.Args, b.Args, sameTree)
}

// pinImplies takes a fact that leaves one source a few values, and tries them all on need.
func pinImplies(fact, need *expr.Node) bool {
	var source *expr.Node
	var values []*expr.Node
	switch {
	case fact.Op == expr.Equal && fact.Args[0].IsConstant():
		source, values = fact.Args[1], fact.Args[:1]
	case fact.Op == expr.Equal:
		source, values = fact.Args[0], fact.Args[1:]
	case fact.Op == expr.Contains && fact.Args[0].Op == expr.Items:
		source, values = fact.Args[1], fact.Args[0].Args
	default:
		return false
	}
	for read := range need.Sources() {
		if !sameTree(read, source) {
			return false
		}
	}
	return everyHolds(values, func(value *expr.Node) bool {
		// "" pins no claim: one that is a list reads as "" too.
		return value.IsConstant() && value.Text(nil) != "" && need.Bool(pinned(value.Text(nil)))
	})
}

// pinned is a request in which every source has one value.
type pinned string

func (p pinned) Read(*expr.Node) string { return string(p) }
func (p pinned) Addr() netip.Addr       { return clientaddr.Parse(string(p)) }
func (p pinned) Claim(string) any       { return string(p) }

// boundImplies knows that x > 100 means x > 10.
func boundImplies(fact, need *expr.Node) bool {
	factSign, needSign := boundSign(fact), boundSign(need)
	if factSign == 0 || factSign != needSign || !sameTree(fact.Args[0], need.Args[0]) {
		return false
	}
	margin := factSign * (fact.Args[1].Number(nil) - need.Args[1].Number(nil))
	return margin > 0 || (margin == 0 && (need.Op == expr.GreaterOrEqual || need.Op == expr.LessOrEqual))
}

// boundSign is 1 for a constant lower bound, -1 for an upper one, and otherwise 0.
func boundSign(n *expr.Node) float64 {
	switch {
	case n.Op < expr.Less || n.Op > expr.GreaterOrEqual || !n.Args[1].IsConstant():
		return 0
	case n.Op == expr.Less || n.Op == expr.LessOrEqual:
		return -1
	}
	return 1
}

// rangesImply knows that an address in 10.1.0.0/16 is in 10.0.0.0/8.
func rangesImply(fact, need *expr.Node) bool {
	if fact.Op != expr.InCIDR || need.Op != expr.InCIDR || !sameTree(fact.Args[0], need.Args[0]) {
		return false
	}
	wider := rangesOf(need)
	return everyHolds(rangesOf(fact), func(inner netip.Prefix) bool {
		return slices.ContainsFunc(wider, func(outer netip.Prefix) bool {
			return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
		})
	})
}

func rangesOf(inCIDR *expr.Node) (ranges []netip.Prefix) {
	for _, item := range inCIDR.Args[1].Args {
		parsed, _ := clientaddr.ParseRanges(item.Text(nil)) // checked when the node was built
		ranges = append(ranges, parsed...)
	}
	return ranges
}
