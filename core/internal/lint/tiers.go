package lint

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/penstock-go/penstock/core/internal/clientaddr"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/problem"
)

// The reasoning about conditions here is sound but not complete: it may miss a
// tier that no request reaches, but never names one that some request does.

func warnOfUnreachableTiers(p *plan.Policy, in problem.Place, exemptWhen *expr.Node) {
	earlier := earlierTiers{byClue: make(map[clue][]int)}
	for i := range p.Tiers {
		tier := &p.Tiers[i]
		if why := whyUnreachable(p, tier, exemptWhen, earlier.candidates(i, tier.When)); why != "" {
			in.Block("tier", i, tier.Name).In("when").Report("Unreachable tier", "%s", why)
		}
		earlier.add(i, tier.When)
	}
}

// whyUnreachable returns "" if some request may reach the tier. rivals are the positions of earlier tiers.
func whyUnreachable(p *plan.Policy, tier *plan.Tier, exemptWhen *expr.Node, rivals []int) string {
	// A request that reaches the tier meets all the conditions of one of these cases.
	var cases [][]*expr.Node
	for _, option := range operands(tier.When, expr.Or) {
		cases = append(cases, slices.Concat(operands(option, expr.And), operands(p.When, expr.And)))
	}
	cases = slices.DeleteFunc(cases, contradictory)
	if len(cases) == 0 {
		return "No request that the policy applies to can meet this condition. Correct it, or remove the tier."
	}
	cases = without(cases, exemptWhen)
	if len(cases) == 0 {
		return "exempt_when frees every request that meets this condition. Narrow that, or remove the tier."
	}
	for _, i := range rivals {
		cases = without(cases, p.Tiers[i].When)
		if len(cases) == 0 {
			return fmt.Sprintf("The first tier that holds wins, and no request that meets this condition gets past the tier %q. Put the narrower tier first.", p.Tiers[i].Name)
		}
	}
	return ""
}

// operands flattens a chain of && or of ||.
func operands(n *expr.Node, op expr.Op) []*expr.Node {
	return appendOperands(nil, n, op)
}

func appendOperands(found []*expr.Node, n *expr.Node, op expr.Op) []*expr.Node {
	switch {
	case n == nil:
		return found
	case n.Op != op:
		return append(found, n)
	}
	for _, arg := range n.Args {
		found = appendOperands(found, arg, op)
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

// pinOf returns what a condition leaves only a few values, and those values. It returns none for another condition.
func pinOf(condition *expr.Node) (source *expr.Node, values []*expr.Node) {
	switch args := condition.Args; {
	case condition.Op == expr.Equal && args[0].IsConstant():
		return args[1], args[:1]
	case condition.Op == expr.Equal:
		return args[0], args[1:]
	case condition.Op == expr.Contains && args[0].Op == expr.Items:
		return args[1], args[0].Args
	}
	return nil, nil
}

// pinImplies takes a fact that leaves one source a few values, and tries them all on need.
func pinImplies(fact, need *expr.Node) bool {
	source, values := pinOf(fact)
	if source == nil {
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
	return fact.Op == expr.InCIDR && need.Op == expr.InCIDR && sameTree(fact.Args[0], need.Args[0]) && need.Ranges().Covers(fact.Ranges())
}
