package expr

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/penstock-go/penstock/core/internal/scalar"
)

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
	case Length:
		return float64(n.Args[0].length(env))
	case BodySize, BodyLength, QueryLength, Refusal:
		number, _ := parseDecimal(env.Read(n))
		return number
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

func (n *Node) length(env Env) int {
	if n.Op == Items {
		return len(n.Args)
	}
	if n.Op != Claim {
		return utf8.RuneCountInString(n.Text(env))
	}
	if items, isList := scalar.List(env.Claim(n.Name)); isList {
		return len(items)
	}
	return min(len(env.Read(n)), 1) // tokens often hold a list of one as a plain value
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
