package expr

import (
	"fmt"
	"math"
	"net/textproto"
	"slices"
	"strconv"
	"strings"

	"github.com/penstock-go/penstock/core/internal/scalar"
)

// maxSize stops named expressions that use each other twice from multiplying
// into a tree that would stall every request.
const maxSize = 10_000

func invalid(format string, args ...any) *Node {
	return &Node{Err: fmt.Errorf(format, args...)}
}

// TextConstant is a fixed text.
func TextConstant(text string) *Node { return &Node{Op: Constant, Type: Text, Name: text, size: 1} }

// BoolConstant is a fixed condition.
func BoolConstant(truth bool) *Node {
	return &Node{Op: Constant, Type: Bool, Name: strconv.FormatBool(truth), truth: truth, size: 1}
}

// NumberConstant is a fixed number.
func NumberConstant(number float64) *Node {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return invalid("the number is not finite")
	}
	return &Node{Op: Constant, Type: Number, Name: scalar.Float(number), number: number, size: 1}
}

// IntConstant is a fixed whole number, whose text keeps every digit.
func IntConstant(number int64) *Node {
	return &Node{Op: Constant, Type: Number, Name: strconv.FormatInt(number, 10), number: float64(number), size: 1}
}

// Shared is the key that all callers have.
func Shared() *Node { return &Node{Op: Everyone, Type: NoKey, size: 1} }

// Source reads one value of the request. Header to Body take a name.
func Source(op Op, name string) *Node {
	n := &Node{Op: op, Type: Text, Name: name, reads: 1 << op, size: 1}
	switch {
	case op == Body && name == "":
		n.Type = WholeBody
	case op.takesName() && strings.TrimSpace(name) == "":
		return invalid("%s needs a name", op)
	case op == Header && !IsToken(name):
		return invalid("%q is not a header name", name)
	case op == Header && strings.EqualFold(name, "Host"):
		return Source(Host, "") // servers keep it apart from the other headers
	case op == Header:
		n.Name = textproto.CanonicalMIMEHeaderKey(name)
	case op == BodySize || op == BodyLength:
		n.Type, n.reads = Number, n.reads|1<<Body
	case op == QueryLength:
		n.Type, n.reads = Number, n.reads|1<<Query
	case op == Refusal:
		n.Type = refusalTypes[name]
		if n.Type == Invalid {
			return invalid("a refusal has no %q: choose from retry_after, policy, reason, limit and reset", name)
		}
	}
	return n
}

var refusalTypes = map[string]Type{"retry_after": Number, "policy": Text, "reason": Text, "limit": Number, "reset": Number}

// LengthOf counts the items of a list or the characters of a text. A field of a body or
// a query is counted where it stands, since a list there has no text.
func LengthOf(arg *Node) *Node {
	switch {
	case arg != nil && arg.Op == Body:
		return Source(BodyLength, arg.Name)
	case arg != nil && arg.Op == Query:
		return Source(QueryLength, arg.Name)
	}
	return Apply(Length, arg)
}

// IsToken reports whether name can be the name of a header.
func IsToken(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}

// Call reads a text through the program's own function.
func Call(call func(Env) string) *Node {
	n := Source(Func, "")
	n.Call = call
	return n
}

// FuncNames tells the Funcs of one policy apart: func, func2, func3, in the order met.
type FuncNames map[*Node]*Node

// Rename returns a copy of the tree in which each Func has its name.
func (names FuncNames) Rename(n *Node) *Node {
	if !n.Reads(Func) {
		return n
	}
	if names[n] != nil {
		return names[n]
	}
	named := *n
	if n.Op == Func {
		names[n] = &named
		if len(names) > 1 {
			named.Name = strconv.Itoa(len(names))
		}
	}
	named.Args = slices.Clone(n.Args)
	for i, arg := range n.Args {
		named.Args[i] = names.Rename(arg)
	}
	return &named
}

// Apply builds a function call or an operator, and checks its arguments.
func Apply(op Op, args ...*Node) *Node {
	n := &Node{Op: op, Args: args, size: 1}
	for _, arg := range args {
		if arg == nil {
			return invalid("%s has an empty argument", op)
		}
		if arg.Err != nil {
			return arg
		}
		n.reads |= arg.reads
		if op != Items || arg.Op != Constant { // long lists of constants are looked up, not walked
			n.size += arg.size
		}
	}
	if n.size > maxSize {
		return invalid("the expression has more than %d parts", maxSize)
	}
	if err := n.check(); err != nil {
		return &Node{Err: err}
	}
	return n
}
