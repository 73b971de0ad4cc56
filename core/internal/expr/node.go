// Package expr holds the expressions that read a request: small trees, checked
// as they are built.
package expr

import (
	"fmt"
	"iter"
	"regexp"
	"strings"

	"github.com/penstock-go/penstock/core/internal/clientaddr"
)

// Type is what an expression yields.
type Type uint8

// The types. An expression with an error is Invalid.
const (
	Invalid Type = iota
	Text
	Number
	Bool
	List
	NoKey     // the type of everyone
	WholeBody // the type of body(""), which only length takes
)

func (t Type) String() string {
	return [...]string{"invalid", "text", "a number", "a condition", "a list", "everyone", "the whole body, which only length can take"}[t]
}

// Op is a node's operation. Those before Constant are the sources, which read
// the request. Their numbers are part of every stored key: add new ones at their end.
type Op uint8

// The operations.
const (
	IP Op = iota + 1
	User
	Method
	Host
	Route
	Path
	Header
	Query
	Cookie
	Param
	Claim
	Body
	Func
	Bearer
	BodySize
	BodyLength  // length(body(Name))
	QueryLength // length(query(Name))
	Refusal     // refusal.Name, which only a reject block may read

	Constant
	Everyone
	Items
	Coalesce
	Lower
	Trim
	Fold
	Replace
	Concat
	JSON
	Length
	ToNumber
	Contains
	StartsWith
	EndsWith
	Matches
	InCIDR
	If
	Not
	And
	Or
	Equal
	NotEqual
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
	Add
	Subtract
	Multiply
	Divide
	Modulo
)

// spellings are those of the policy language. Stored keys depend on them too.
var spellings = [...]string{
	IP: "ip", User: "user", Method: "method", Host: "host", Route: "route", Path: "path",
	Header: "header", Query: "query", Cookie: "cookie", Param: "param", Claim: "claim", Body: "body", Func: "func",
	Bearer: "bearer", BodySize: "body_size", BodyLength: "length", QueryLength: "length", Refusal: "refusal",
	Fold: "fold", Replace: "replace", Concat: "a text with values in it", JSON: "jsonencode", Length: "length",
	Everyone: "everyone", Items: "a list", Coalesce: "coalesce", Lower: "lower", Trim: "trim", ToNumber: "number",
	Contains: "contains", StartsWith: "startswith", EndsWith: "endswith", Matches: "matches", InCIDR: "in_cidr",
	If: "? :", Not: "!", And: "&&", Or: "||", Equal: "==", NotEqual: "!=",
	Less: "<", LessOrEqual: "<=", Greater: ">", GreaterOrEqual: ">=",
	Add: "+", Subtract: "-", Multiply: "*", Divide: "/", Modulo: "%",
}

func (op Op) String() string { return spellings[op] }

// IsSource reports whether the operation reads a value from outside the expression.
func (op Op) IsSource() bool { return op < Constant }

// takesName reports whether the source is written like header("name").
func (op Op) takesName() bool { return Header <= op && op <= Body }

// Node is an immutable expression.
type Node struct {
	Op   Op
	Type Type
	// Name is a source's argument, a Func's number, or a constant's canonical text.
	Name string
	Args []*Node
	// Err is the first mistake in the tree.
	Err error
	// Call is the program's function behind a Func, for an Env that has a request to give it.
	Call func(Env) string

	number float64
	truth  bool
	reads  SourceSet
	size   int // nodes in the tree, counting a shared one each time
	regexp *regexp.Regexp
	ranges *clientaddr.Set
	set    map[string]struct{}
}

// SourceSet has a bit for each of some sources.
type SourceSet uint32

// Has reports whether the set has any of the sources.
func (s SourceSet) Has(sources ...Op) bool {
	for _, source := range sources {
		if s&(1<<source) != 0 {
			return true
		}
	}
	return false
}

// SourceSet is that of the sources in the tree.
func (n *Node) SourceSet() SourceSet { return n.reads }

// Reads reports whether the tree has any of the sources. A nil tree has none.
func (n *Node) Reads(sources ...Op) bool { return n != nil && n.reads.Has(sources...) }

// ReadsRequest reports whether the tree has any source but Refusal.
func (n *Node) ReadsRequest() bool { return n.reads&^(1<<Refusal) != 0 }

// Ranges returns the addresses that an InCIDR looks in.
func (n *Node) Ranges() *clientaddr.Set { return n.ranges }

// IsConstant reports whether the tree reads nothing from the request.
func (n *Node) IsConstant() bool { return n.reads == 0 }

// Sources yields the nodes of the tree that read the request.
func (n *Node) Sources() iter.Seq[*Node] {
	return func(yield func(*Node) bool) { n.walkSources(yield) }
}

func (n *Node) walkSources(yield func(*Node) bool) bool {
	if n == nil || n.IsConstant() {
		return true
	}
	if n.Op.IsSource() {
		return yield(n)
	}
	for _, arg := range n.Args {
		if !arg.walkSources(yield) {
			return false
		}
	}
	return true
}

// String spells the tree as a policy file would.
func (n *Node) String() string {
	switch {
	case n == nil:
		return ""
	case n.Err != nil:
		return "invalid"
	case n.Op == Constant && n.Type == Text:
		return fmt.Sprintf("%q", n.Name)
	case n.Op == Constant:
		return n.Name
	case n.Op.takesName():
		return fmt.Sprintf("%s(%q)", n.Op, n.Name)
	case n.Op == BodyLength:
		return fmt.Sprintf("length(body(%q))", n.Name)
	case n.Op == QueryLength:
		return fmt.Sprintf("length(query(%q))", n.Name)
	case n.Op == Refusal:
		return "refusal." + n.Name
	case n.Op.IsSource() || n.Op == Everyone:
		return n.Op.String() + n.Name
	case n.Op == Concat:
		return n.template()
	}
	args := make([]string, len(n.Args))
	for i, arg := range n.Args {
		args[i] = arg.String()
		if n.Op >= If && arg.Op >= If && arg.Op != Not && !n.outranks(arg) {
			args[i] = "(" + args[i] + ")"
		}
	}
	switch {
	case n.Op == Items:
		return "[" + strings.Join(args, ", ") + "]"
	case n.Op == If:
		return args[0] + " ? " + args[1] + " : " + args[2]
	case n.Op == Not:
		return "!" + args[0]
	case n.Op > Not:
		return strings.Join(args, " "+n.Op.String()+" ")
	}
	return n.Op.String() + "(" + strings.Join(args, ", ") + ")"
}

// template spells a Concat.
func (n *Node) template() string {
	var text strings.Builder
	for _, part := range n.Args {
		spelt := part.String()
		if part.Op == Constant && part.Type == Text {
			text.WriteString(spelt[1 : len(spelt)-1])
		} else {
			text.WriteString("${" + spelt + "}")
		}
	}
	return `"` + text.String() + `"`
}

// outranks reports whether arg reads clearly inside n without brackets.
func (n *Node) outranks(arg *Node) bool {
	isLogic := n.Op == If || n.Op == And || n.Op == Or
	return isLogic && arg.Op >= Equal
}
