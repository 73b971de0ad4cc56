// Package problem collects the mistakes in a config, and the warnings about
// it, each with the field at fault.
package problem

import (
	"fmt"
	"strings"
)

// Problem has the fields of core.Problem, which describes them.
type Problem struct {
	Field, Subject  string
	Summary, Detail string
}

// Place is a field of a config, together with the list that its problems go to.
type Place struct {
	list           *[]Problem
	field, subject string
}

// Top is the place of a whole config, with an empty list.
func Top() Place { return Place{list: new([]Problem)} }

// In is the place of a field within p.
func (p Place) In(field string) Place {
	if p.field != "" {
		field = p.field + "." + field
	}
	p.field = field
	return p
}

// Item is the place of one item of a list within p.
func (p Place) Item(field string, i int) Place { return p.In(fmt.Sprintf("%s[%d]", field, i)) }

// Block is the place of a labelled block within p, such as a policy or a tier.
func (p Place) Block(kind string, i int, label string) Place {
	p = p.Item(kind, i)
	if p.subject != "" {
		p.subject += ", "
	}
	p.subject += fmt.Sprintf("%s %q", kind, label)
	return p
}

// ReportingTo is the same field, but with its problems going to the list of other.
func (p Place) ReportingTo(other Place) Place {
	p.list = other.list
	return p
}

// Name is the field's own name, without the way to it or a position.
func (p Place) Name() string {
	last := p.field[strings.LastIndexByte(p.field, '.')+1:]
	name, _, _ := strings.Cut(last, "[")
	return name
}

// Report adds a problem with this field. The summary is short and stable, and the detail says how to fix it.
func (p Place) Report(summary, detail string, args ...any) {
	*p.list = append(*p.list, Problem{p.field, p.subject, summary, fmt.Sprintf(detail, args...)})
}

// Problems is all that has been reported, at any place that shares the list.
func (p Place) Problems() []Problem { return *p.list }
