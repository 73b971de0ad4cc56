package expr

import (
	"errors"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/penstock-go/penstock/core/internal/clientaddr"
	"github.com/penstock-go/penstock/core/internal/scalar"
)

// Env is the request that an expression reads. A constant tree needs none.
type Env interface {
	// Read returns the text of a source from User to Func, or "".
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
// leaves the text of IP empty: a key has a better use for the address.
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
	case If:
		return n.branch(env).trace(env)
	case Coalesce:
		for _, arg := range n.Args {
			if text, origin = arg.trace(env); text != "" || (origin.Op == IP && env.Addr().IsValid()) {
				break
			}
		}
		return text, origin
	}
	return env.Read(n), n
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
			return clientaddr.Within(env.Addr(), n.ranges)
		}
		return clientaddr.Within(clientaddr.Parse(text), n.ranges)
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
	return a.Text(env) == b.Text(env)
}

func (n *Node) contains(env Env) bool {
	list, value := n.Args[0], n.Args[1].Text(env)
	switch {
	case n.set != nil:
		_, found := n.set[value]
		return found
	case list.Op == Items:
		return slices.ContainsFunc(list.Args, func(item *Node) bool { return item.Text(env) == value })
	case value == "":
		return false // an absent value is in no claim, least of all an absent one
	}
	switch claim := env.Claim(list.Name).(type) {
	case []string:
		return slices.Contains(claim, value)
	case []any:
		return slices.ContainsFunc(claim, func(item any) bool { return scalar.Text(item) == value })
	default:
		items := reflect.ValueOf(claim)
		if items.Kind() != reflect.Slice {
			return scalar.Text(claim) == value // tokens often hold a list of one as a plain value
		}
		for i := range items.Len() {
			if scalar.Text(items.Index(i).Interface()) == value {
				return true
			}
		}
		return false
	}
}

// Number evaluates a number. It is NaN after a division by zero, and never infinite.
func (n *Node) Number(env Env) float64 {
	switch n.Op {
	case Constant:
		return n.number
	case If:
		return n.branch(env).Number(env)
	case ToNumber:
		if number, ok := parseDecimal(n.Args[0].Text(env)); ok {
			return saturate(number)
		}
		return n.Args[1].Number(env)
	}
	a, b := n.Args[0].Number(env), n.Args[1].Number(env)
	switch {
	case n.Op == Add:
		return saturate(a + b)
	case n.Op == Subtract:
		return saturate(a - b)
	case n.Op == Multiply:
		return saturate(a * b)
	case b == 0:
		return math.NaN()
	case n.Op == Divide:
		return saturate(a / b)
	}
	return math.Mod(a, b)
}

func saturate(f float64) float64 { return max(min(f, math.MaxFloat64), -math.MaxFloat64) }

func parseDecimal(text string) (float64, bool) {
	text = strings.TrimSpace(text)
	// ParseFloat also takes "NaN", "Inf" and hexadecimal.
	if text == "" || strings.Trim(text, "0123456789+-.eE") != "" {
		return 0, false
	}
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil || errors.Is(err, strconv.ErrRange)
}

// Cost evaluates a number and rounds it up, to at least 1 and at most ceiling.
func (n *Node) Cost(env Env, ceiling int64) int64 {
	cost := math.Ceil(snap(n.Number(env)))
	if math.IsNaN(cost) {
		return ceiling
	}
	return int64(max(min(cost, float64(ceiling)), 1))
}

// Limit evaluates a number and rounds it down, to at least 0 and at most ceiling.
func (n *Node) Limit(env Env, ceiling int64) int64 {
	limit := math.Floor(snap(n.Number(env)))
	if math.IsNaN(limit) {
		return 0
	}
	return int64(max(min(limit, float64(ceiling)), 0))
}

// snap takes out the error of binary fractions, by which 100 * 1.1 would round up to 111.
func snap(f float64) float64 {
	if whole := math.Round(f); math.Abs(f-whole) <= math.Abs(f)*1e-15 {
		return whole
	}
	return f
}
