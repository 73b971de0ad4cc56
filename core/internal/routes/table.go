package routes

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
)

// Table is an immutable tree of patterns, one level for each segment.
type Table struct {
	root node
	shortcuts
}

type node struct {
	literal string
	hash    uint64
	// plain says that the way here is all literals, none of them odd.
	plain bool
	// children is an open-addressed table by hash, at most half full. Literals
	// that differ only in case are separate children with the same hash.
	children []*node
	param    *node
	// templates are the children for segments that mix text and parameters, and template is such a child's.
	templates *templateNodes
	template  *template
	ends      []entry // patterns that end here
	rests     []entry // patterns whose rest starts here
}

type entry struct {
	pattern *Pattern
	route   int
}

// NewTable arranges patterns, which it knows by their positions.
func NewTable(patterns []*Pattern) *Table {
	t := &Table{root: node{plain: true}}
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
	t.addShortcuts(patterns)
	return t
}

func (n *node) child(s segment, literals map[*node]map[string]*node) *node {
	if s.isParam {
		if n.param == nil {
			n.param = new(node)
		}
		return n.param
	}
	if s.template != nil {
		if n.templates == nil {
			n.templates = &templateNodes{byEnds: make(map[ends][]*node)}
		}
		return n.templates.child(s.template)
	}
	if literals[n] == nil {
		literals[n] = make(map[string]*node)
	}
	if literals[n][s.text] == nil {
		literals[n][s.text] = &node{literal: s.text, hash: hashDecoded(s.text), plain: n.plain && !isOdd("/"+s.text)}
	}
	return literals[n][s.text]
}

func (n *node) firstChild(hash uint64) int { return int(hash >> 32 * uint64(len(n.children)) >> 32) }

func (n *node) nextChild(i int) int { return (i + 1) & (len(n.children) - 1) }

// hashSegment hashes path from start up to the next slash, eight bytes at a
// time and without regard to ASCII case, and returns where it stopped.
func hashSegment(path string, start int) (hash uint64, end int) {
	const ones = 0x0101010101010101
	for end = start; ; end += 8 {
		// Past the end of the path, the word is filled with slashes.
		word, left := uint64('/'*ones), len(path)-end
		switch {
		case left >= 8:
			word = load64(path[end:])
		case len(path) >= 8:
			word = load64(path[len(path)-8:])>>(64-8*uint(left)) | word<<(8*uint(left))
		default:
			for i := len(path) - 1; i >= end; i-- {
				word = word<<8 | uint64(path[i])
			}
		}
		diff := word ^ '/'*ones
		slashes := (diff - ones) &^ diff & (0x80 * ones)
		before := (slashes&-slashes)>>7 - 1 // the bytes before the first slash; all, if there is none
		hash = mixIn(hash, (word|0x20*ones)&before)
		if slashes != 0 {
			return hash, end + bits.TrailingZeros64(slashes)/8
		}
	}
}

// mixIn leaves the hash's high bits the best ones.
func mixIn(hash, word uint64) uint64 {
	return (bits.RotateLeft64(hash, 29) ^ word) * 0x9e3779b97f4a7c15
}

func load64(s string) uint64 { return binary.LittleEndian.Uint64([]byte(s[:8])) }

func hashDecoded(text string) uint64 {
	hash, _ := hashSegment(strings.ToLower(text), 0)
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
			note(n.ends)
			if !p.rest {
				return
			}
		}
		s := segment{isParam: true} // the rest matches any segment
		if depth < len(p.segments) {
			s = p.segments[depth]
		}
		for _, child := range n.overlapping(s) {
			visit(child, depth+1)
		}
	}
	visit(&t.root, 0)
	return found
}

// overlapping lists the children that match some text that s matches. Some may be nil.
func (n *node) overlapping(s segment) []*node {
	found := []*node{n.param}
	switch {
	case s.isParam:
		return slices.Concat(found, n.children, n.templates.all())
	case s.template != nil:
		for _, child := range n.children {
			if child != nil && s.template.matchesLoosely(child.literal) {
				found = append(found, child)
			}
		}
	case len(n.children) > 0:
		for i := n.firstChild(hashDecoded(s.text)); n.children[i] != nil; i = n.nextChild(i) {
			if strings.EqualFold(n.children[i].literal, s.text) {
				found = append(found, n.children[i])
			}
		}
	}
	for _, child := range n.templates.all() {
		if (s.isLiteral() && child.template.matchesLoosely(s.text)) || (s.template != nil && child.template.overlaps(s.template)) {
			found = append(found, child)
		}
	}
	return found
}
