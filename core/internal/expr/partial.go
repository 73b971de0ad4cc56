package expr

// Known says of a source whether an Env has its true value.
type Known func(source *Node) bool

// ReadsOnly reports whether every source in the tree is known. A nil tree has none.
func (n *Node) ReadsOnly(known Known) bool {
	for source := range n.Sources() {
		if !known(source) {
			return false
		}
	}
	return true
}

// PartialBool evaluates a condition without reading the sources that are not
// known. certain is false if the value may depend on them.
func (n *Node) PartialBool(env Env, known Known) (value, certain bool) {
	switch n.Op {
	case Not:
		value, certain = n.Args[0].PartialBool(env, known)
		return !value, certain
	case And, Or:
		decisive, allCertain := n.Op == Or, true
		for _, arg := range n.Args {
			value, certain = arg.PartialBool(env, known)
			if certain && value == decisive {
				return decisive, true
			}
			allCertain = allCertain && certain
		}
		return !decisive, allCertain
	}
	if !n.ReadsOnly(known) {
		return false, false
	}
	return n.Bool(env), true
}
