package expr

import (
	"encoding/json"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/penstock-go/penstock/core/internal/clientaddr"
	"github.com/penstock-go/penstock/core/internal/fold"
	"github.com/penstock-go/penstock/core/internal/scalar"
)

// Env is the request that an expression reads. A constant tree needs none.
type Env interface {
	// Read returns the text of any source but IP, or "". A number is in decimal.
	Read(source *Node) string
	// Addr is the client's whole address; the zero Addr if it has none.
	Addr() netip.Addr
	// Claim returns a claim as the program gave it, or nil.
	Claim(name string) any
}

// Text evaluates a node of any scalar type to its canonical text.
func (n *Node) Text(env Env) string {
	switch {
	case n.Op == Constant:
		return n.Name
	case n.Type == Number:
		return scalar.Float(n.Number(env))
	case n.Type == Bool:
		return strconv.FormatBool(n.Bool(env))
	}
	text, origin := n.trace(env)
	if origin.Op == IP && env.Addr().IsValid() {
		return env.Addr().String()
	}
	return text
}

// trace evaluates a text, and tells which source or constant it came from. It
// leaves the text of IP empty, as a key holds the address in binary.
func (n *Node) trace(env Env) (text string, origin *Node) {
	switch n.Op {
	case IP:
		return "", n
	case Constant:
		return n.Name, n
	case Lower:
		text, origin = n.Args[0].trace(env)
		return strings.ToLower(text), origin
	case Trim:
		text, origin = n.Args[0].trace(env)
		return strings.TrimSpace(text), origin
	case Fold:
		text, origin = n.Args[0].trace(env)
		return fold.Text(text), origin
	case Replace:
		return n.replace(env)
	case Concat:
		var joined strings.Builder
		for _, part := range n.Args {
			joined.WriteString(part.Text(env))
		}
		return joined.String(), computed
	case JSON:
		return n.Args[0].json(env), computed
	case Header:
		if n.isAuthorization() {
			return canonicalAuthorization(env.Read(n)), n
		}
	case If:
		return n.branch(env).trace(env)
	case Coalesce:
		for _, arg := range n.Args {
			text, origin = arg.trace(env)
			if text != "" || (origin.Op == IP && env.Addr().IsValid()) {
				break
			}
		}
		return text, origin
	}
	return env.Read(n), n
}

// computed is the origin of a text that is no source's own. A key holds it as it does a constant.
var computed = TextConstant("")

func (n *Node) replace(env Env) (text string, origin *Node) {
	text, origin = n.Args[0].trace(env)
	with := n.Args[2].Text(nil)
	switch {
	case text != "":
		return n.regexp.ReplaceAllString(text, with), origin
	case origin.Op == IP && env.Addr().IsValid():
		address := env.Addr().String()
		if replaced := n.regexp.ReplaceAllString(address, with); replaced != address {
			return replaced, computed
		}
	}
	return "", origin // what is absent stays so, and an address stays one
}

func (n *Node) json(env Env) string {
	switch {
	case n.Type == Text:
		encoded, _ := json.Marshal(n.Text(env)) // every string can be
		return string(encoded)
	case n.Type == Number && math.IsNaN(n.Number(env)):
		return "null"
	}
	return n.Text(env)
}

func (n *Node) branch(env Env) *Node {
	if n.Args[0].Bool(env) {
		return n.Args[1]
	}
	return n.Args[2]
}

// Bool evaluates a condition.
func (n *Node) Bool(env Env) bool {
	switch n.Op {
	case Constant:
		return n.truth
	case Equal:
		return n.equal(env)
	case NotEqual:
		return !n.equal(env)
	case Not:
		return !n.Args[0].Bool(env)
	case And, Or:
		decisive := n.Op == Or
		for _, arg := range n.Args {
			if arg.Bool(env) == decisive {
				return decisive
			}
		}
		return !decisive
	case If:
		return n.branch(env).Bool(env)
	case Contains:
		return n.contains(env)
	case StartsWith:
		return strings.HasPrefix(n.Args[0].Text(env), n.Args[1].Text(env))
	case EndsWith:
		return strings.HasSuffix(n.Args[0].Text(env), n.Args[1].Text(env))
	case Matches:
		return n.regexp.MatchString(n.Args[0].Text(env))
	case InCIDR:
		text, origin := n.Args[0].trace(env)
		if origin.Op == IP {
			return n.ranges.Contains(env.Addr())
		}
		return n.ranges.Contains(clientaddr.Parse(text))
	}
	a, b := n.Args[0].Number(env), n.Args[1].Number(env)
	switch n.Op {
	case Less:
		return a < b
	case LessOrEqual:
		return a <= b
	case Greater:
		return a > b
	}
	return a >= b
}

func (n *Node) equal(env Env) bool {
	a, b := n.Args[0], n.Args[1]
	if a.Type == Number && b.Type == Number {
		return a.Number(env) == b.Number(env)
	}
	return a.compared(env) == b.compared(env)
}

// compared is Text for one side of a comparison. There a claim that is a list is
// no error, as issuers turn a claim into a list when a user has several values for it.
func (n *Node) compared(env Env) string {
	if n.Op != Claim {
		return n.Text(env)
	}
	claim := env.Claim(n.Name)
	if text, err := scalar.Read(claim); err == nil {
		return text
	}
	if _, isList := scalar.List(claim); isList {
		return ""
	}
	return env.Read(n) // which reports the claim as unreadable
}

func (n *Node) contains(env Env) bool {
	list, value := n.Args[0], n.Args[1].compared(env)
	switch {
	case n.set != nil:
		_, found := n.set[value]
		return found
	case list.Op == Items:
		return slices.ContainsFunc(list.Args, func(item *Node) bool { return item.Text(env) == value })
	case value == "":
		return false // an absent value is in no claim, least of all an absent one
	}
	claim := env.Claim(list.Name)
	if texts, ok := claim.([]string); ok {
		return slices.Contains(texts, value)
	}
	items, isList := scalar.List(claim)
	if !isList {
		return env.Read(list) == value // tokens often hold a list of one as a plain value
	}
	for _, item := range items {
		text, err := scalar.Read(item)
		if err != nil {
			return env.Read(list) == value // which reports the claim as unreadable
		}
		if text == value {
			return true
		}
	}
	return false
}
