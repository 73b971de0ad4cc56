package dsl

import (
	"iter"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// items are those of a list. Most long lists are only ever walked, and then never stand in memory as values.
type items struct {
	count int
	all   iter.Seq[value]
	// slice is for an index.
	slice func() []value
}

func listValue(values []value) value {
	return value{kind: list, parts: sizeOf(values), items: &items{len(values), slices.Values(values), func() []value { return values }}}
}

func (e *evaluator) list(node *hclsyntax.TupleConsExpr) value {
	if len(node.Exprs) > 0 {
		return listValue(e.evalAll(node.Exprs))
	}
	return e.hiddenList(node.SrcRange)
}

// hiddenList reads a list that HCL has found empty, as it does one that was hidden from it for its length.
func (e *evaluator) hiddenList(at hcl.Range) value {
	literals := e.mistakes.Literals(at)
	all := func(yield func(value) bool) {
		for literal := range literals {
			item := textValue(literal.Text)
			if literal.IsNumber {
				item = parseNumber(literal.Text, value{})
			}
			item.at = literal.At
			if !yield(item) {
				return
			}
		}
	}
	v := value{kind: list, items: &items{all: all, slice: sync.OnceValue(func() []value { return slices.Collect(all) })}}
	for item := range all {
		v.items.count++
		v.parts += item.size()
	}
	// A for expression reads the source again at each step.
	if e.scope.variables != nil && !e.spend(at, v.items.count*stepWeight+(at.End.Byte-at.Start.Byte)/bytesPerPart) {
		return value{}
	}
	return v
}
