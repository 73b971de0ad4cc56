package routes

import (
	"math/bits"
	"strings"
)

// Table is an immutable tree of patterns, one level for each segment.
type Table struct {
	root node
}

type node struct {
	literal string
	hash    uint32
	// children is an open-addressed table by hash, at most half full. Literals
	// that differ only in case are separate children with the same hash.
	children []*node
	param    *node
	ends     []entry // patterns that end here
	rests    []entry // patterns whose rest starts here
}

type entry struct {
	pattern *Pattern
	route   int
}

// NewTable arranges patterns, which it knows by their positions.
func NewTable(patterns []*Pattern) *Table {
	t := new(Table)
	literals := make(map[*node]map[string]*node)
	for route, p := range patterns {
		at := &t.root
		for _, s := range p.segments {
			at = at.child(s, literals)
		}
		if p.rest {
			at.rests = append(at.rests, entry{p, route})
		} else {
			at.ends = append(at.ends, entry{p, route})
		}
	}
	for parent, children := range literals {
		parent.children = make([]*node, 2<<bits.Len(uint(len(children))))
		for _, child := range children {
			i := parent.firstChild(child.hash)
			for parent.children[i] != nil {
				i = parent.nextChild(i)
			}
			parent.children[i] = child
		}
	}
	return t
}

func (n *node) child(s segment, literals map[*node]map[string]*node) *node {
	if s.isParam {
		if n.param == nil {
			n.param = new(node)
		}
		return n.param
	}
	if literals[n] == nil {
		literals[n] = make(map[string]*node)
	}
	if literals[n][s.text] == nil {
		literals[n][s.text] = &node{literal: s.text, hash: hashDecoded(s.text)}
	}
	return literals[n][s.text]
}

func (n *node) firstChild(hash uint32) int {
	return int(uint64(hash*0x9e3779b1) * uint64(len(n.children)) >> 32)
}

func (n *node) nextChild(i int) int { return (i + 1) & (len(n.children) - 1) }

// hashSegment hashes up to the first slash, without regard to ASCII case.
func hashSegment(path string) (hash uint32, length int) {
	for ; length < len(path) && path[length] != '/'; length++ {
		hash = hash*33 + uint32(path[length]|0x20)
	}
	return hash, length
}

func hashDecoded(text string) uint32 {
	hash, _ := hashSegment(strings.ToLower(text))
	return hash
}

// Overlapping lists the routes whose pattern matches some request that p matches, p's own included.
func (t *Table) Overlapping(p *Pattern) []int {
	var found []int
	note := func(entries []entry) {
		for _, e := range entries {
			if e.pattern.methods&p.methods != 0 {
				found = append(found, e.route)
			}
		}
	}
	var visit func(n *node, depth int)
	visit = func(n *node, depth int) {
		if n == nil {
			return
		}
		note(n.rests)
		if depth >= len(p.segments) {
			if note(n.ends); !p.rest {
				return
			}
		}
		visit(n.param, depth+1)
		if depth >= len(p.segments) || p.segments[depth].isParam {
			for _, child := range n.children {
				visit(child, depth+1)
			}
		} else if text := p.segments[depth].text; len(n.children) > 0 {
			for i := n.firstChild(hashDecoded(text)); n.children[i] != nil; i = n.nextChild(i) {
				if strings.EqualFold(n.children[i].literal, text) {
					visit(n.children[i], depth+1)
				}
			}
		}
	}
	visit(&t.root, 0)
	return found
}
