package lint

import (
	"slices"

	"github.com/penstock-go/penstock/core/internal/expr"
)

// mostCandidates bounds each list of earlier tiers that a tier is compared with.
const mostCandidates = 32

// earlierTiers finds the tiers that may take a later one's requests. Comparing each
// with all before it would take quadratic time, and a policy may have a tier for each customer.
type earlierTiers struct {
	// byClue lists positions under a condition as it is spelt, and under each value that it accepts for a source.
	byClue map[clue][]int
}

type clue struct{ source, value string }

// add files a tier under one condition of each of its alternatives: the one that the fewest tiers share.
func (e *earlierTiers) add(position int, when *expr.Node) {
	for _, option := range operands(when, expr.Or) {
		var rarest []clue
		for _, need := range operands(option, expr.And) {
			clues := cluesOf(need)
			if rarest == nil || len(e.byClue[clues[0]]) < len(e.byClue[rarest[0]]) {
				rarest = clues
			}
		}
		for _, c := range rarest {
			if len(e.byClue[c]) < mostCandidates {
				e.byClue[c] = append(e.byClue[c], position)
			}
		}
	}
}

// candidates returns, in order, the first tiers, those just before position, and those that share a clue with its condition.
func (e *earlierTiers) candidates(position int, when *expr.Node) []int {
	var found []int
	for i := range min(position, mostCandidates) {
		found = append(found, i, position-1-i)
	}
	for _, option := range operands(when, expr.Or) {
		for _, fact := range operands(option, expr.And) {
			found = append(found, e.byClue[cluesOf(fact)[0]]...)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// cluesOf returns at least one.
func cluesOf(condition *expr.Node) []clue {
	source, values := pinOf(condition)
	if len(values) == 0 {
		return []clue{{source: condition.String()}}
	}
	clues, spelt := make([]clue, len(values)), source.String()
	for i, value := range values {
		clues[i] = clue{spelt, value.Name}
	}
	return clues
}
