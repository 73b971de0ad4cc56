package routes

import "slices"

// templateNodes are the children of one node whose segments are templates. They are found by their
// first and last texts, so that a table with a thousand routes such as "/orders.{format}" is not searched.
type templateNodes struct {
	nodes  []*node
	byEnds map[ends][]*node
	// lengths has those of the texts in byEnds, each pair once.
	lengths [][2]int
}

// ends are the texts before a template's first parameter and after its last, in lower case.
type ends struct{ prefix, suffix string }

func (t *templateNodes) all() []*node {
	if t == nil {
		return nil
	}
	return t.nodes
}

// child returns the node for a template, which it adds if there is none.
func (t *templateNodes) child(of *template) *node {
	key := of.ends()
	for _, child := range t.byEnds[key] {
		if slices.Equal(child.template.texts, of.texts) {
			return child
		}
	}
	child := &node{template: of}
	t.nodes = append(t.nodes, child)
	t.byEnds[key] = append(t.byEnds[key], child)
	if lengths := [2]int{len(key.prefix), len(key.suffix)}; !slices.Contains(t.lengths, lengths) {
		t.lengths = append(t.lengths, lengths)
	}
	return child
}

// appendMatching adds the nodes whose template matches a segment loosely, unless they are there already.
func (t *templateNodes) appendMatching(found []*node, segment string) []*node {
	segment = lower(segment)
	for _, lengths := range t.lengths {
		prefix, suffix := lengths[0], lengths[1]
		if prefix+suffix > len(segment) {
			continue
		}
		for _, child := range t.byEnds[ends{segment[:prefix], segment[len(segment)-suffix:]}] {
			endsSuffice := len(child.template.names) == 1
			if (endsSuffice || child.template.matchesLoosely(segment)) && !slices.Contains(found, child) {
				found = append(found, child)
			}
		}
	}
	return found
}
