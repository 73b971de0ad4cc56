package dsl

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// decoder fills a Document.
type decoder struct {
	*Document
	*evaluator
}

// block is a body that has been checked against its schema. The top level of all files is one block.
type block struct {
	*decoder
	field, subject string // as in core.Problem
	label          string
	at             hcl.Range
	attributes     hclsyntax.Attributes
	children       map[string][]*hclsyntax.Block
}

func (b *block) fieldOf(name string) string {
	if b.field == "" {
		return name
	}
	return b.field + "." + name
}

// fail reports a mistake in one of the block's fields.
func (b *block) fail(name string, at hcl.Range, summary, format string, args ...any) {
	b.failed[b.fieldOf(name)] = true
	b.report.AddIn(b.subject, at, summary, fmt.Sprintf(format, args...))
}

// has reports whether the file sets a field, or tries to.
func (b *block) has(name string) bool { return b.attributes[name] != nil || b.failed[b.fieldOf(name)] }

func (b *block) require(name, example string) {
	if !b.has(name) {
		b.fail(name, b.at, "Missing "+name, "Set it, as in %s = %s.", name, example)
	}
}

// take adds a body to the block, and reports what does not belong there.
func (b *block) take(body *hclsyntax.Body, kind string) {
	for name, attribute := range body.Attributes {
		if !slices.Contains(schemas[kind].attributes, name) {
			continue
		}
		if first := b.attributes[name]; first != nil {
			b.duplicate(name, attribute.NameRange, first.NameRange)
		} else {
			b.attributes[name] = attribute
		}
	}
	for _, attribute := range inFileOrder(body.Attributes) {
		if b.attributes[attribute.Name] == nil {
			b.unknown(attribute.Name, attribute.NameRange, false, kind)
		}
	}
	for _, child := range body.Blocks {
		meant := child.Type
		if !slices.Contains(schemas[kind].blocks, meant) {
			// Reading the block as what was meant spares those who refer to it a mistake of their own.
			meant = b.unknown(child.Type, child.TypeRange, true, kind)
		}
		if b.children == nil {
			b.children = make(map[string][]*hclsyntax.Block)
		}
		b.children[meant] = append(b.children[meant], child)
	}
}

func inFileOrder(attributes hclsyntax.Attributes) []*hclsyntax.Attribute {
	return slices.SortedFunc(maps.Values(attributes), func(a, b *hclsyntax.Attribute) int {
		return cmp.Compare(a.SrcRange.Start.Byte, b.SrcRange.Start.Byte)
	})
}

func (b *block) unknown(name string, at hcl.Range, isBlock bool, in string) (meant string) {
	summary, detail, meant := explain(name, isBlock, in)
	b.report.AddIn(b.subject, at, summary, detail)
	if meant != "" && b.attributes[meant] == nil {
		b.failed[b.fieldOf(meant)] = !slices.Contains(schemas[in].blocks, meant)
	}
	if meant == "policy" || name == "scenario" {
		b.failed[""] = true // core would add that there is no policy
	}
	return meant
}

func (b *block) duplicate(name string, at, first hcl.Range) {
	b.report.AddIn(b.subject, at, "Duplicate setting",
		fmt.Sprintf("%s is set already, at %s:%d. Keep one of the two.", name, first.Filename, first.Start.Line))
}

// each returns the blocks of a kind that has a label. The label's field is "name" or "pattern".
func (b *block) each(kind, labelField string) []*block {
	blocks := make([]*block, len(b.children[kind]))
	for i, child := range b.children[kind] {
		c := b.child(child, kind+"["+strconv.Itoa(i)+"]")
		if len(child.Labels) > 0 {
			c.label = child.Labels[0]
			c.subject = strings.TrimPrefix(b.subject+", "+kind+" "+strconv.Quote(c.label), ", ")
			b.spots[c.fieldOf(labelField)] = spot{at: child.LabelRanges[0]}
		}
		if len(child.Labels) != 1 {
			c.fail(labelField, c.at, "Wrong number of labels", "A %s has one %s, in quotes, as in %s { ... }.", kind, labelField, header(kind))
		}
		c.take(child.Body, kind)
		blocks[i] = c
	}
	return blocks
}

// one returns the block of a kind that stands at most once, or nil.
func (b *block) one(kind string) *block {
	children := b.children[kind]
	if len(children) == 0 {
		return nil
	}
	for _, again := range children[1:] {
		b.duplicate(kind, again.TypeRange, children[0].TypeRange)
	}
	b.refuseLabels(children[0], kind)
	c := b.child(children[0], kind)
	c.take(children[0].Body, kind)
	return c
}

func (b *block) refuseLabels(child *hclsyntax.Block, kind string) {
	if len(child.Labels) > 0 {
		b.report.AddIn(b.subject, child.LabelRanges[0], "Wrong number of labels", fmt.Sprintf("Write %s { ... }, without a name.", kind))
	}
}

func (b *block) child(child *hclsyntax.Block, field string) *block {
	c := &block{decoder: b.decoder, field: b.fieldOf(field), subject: b.subject, at: child.DefRange(), attributes: hclsyntax.Attributes{}}
	b.spots[c.field] = spot{at: c.at}
	return c
}
