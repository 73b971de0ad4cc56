package dsl

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl/internal/syntax"
)

// function is one of core's constructors, which checks the types itself.
type function struct {
	// params say what a constant text is read as in each place. With none, there may be any number of texts.
	params []kind
	build  func(...core.Expr) core.Expr
}

func of1(build func(a core.Expr) core.Expr, param kind) function {
	return function{[]kind{param}, func(args ...core.Expr) core.Expr { return build(args[0]) }}
}

func of2(build func(a, b core.Expr) core.Expr, first, second kind) function {
	return function{[]kind{first, second}, func(args ...core.Expr) core.Expr { return build(args[0], args[1]) }}
}

var (
	// readers take the name of something in the request.
	readers = map[string]func(string) core.Expr{
		"header": core.Header, "query": core.Query, "cookie": core.Cookie, "param": core.Param, "claim": core.Claim, "body": core.Body,
	}
	functions = map[string]function{
		"coalesce":   {nil, core.Coalesce},
		"lower":      of1(core.Lower, text),
		"trim":       of1(core.Trim, text),
		"fold":       of1(core.Fold, text),
		"replace":    {[]kind{text, text, text}, func(args ...core.Expr) core.Expr { return core.Replace(args[0], args[1], args[2]) }},
		"length":     of1(core.Length, list),
		"number":     of2(core.Number, text, number),
		"contains":   of2(core.Contains, list, text),
		"startswith": of2(core.StartsWith, text, text),
		"endswith":   of2(core.EndsWith, text, text),
		"matches":    of2(core.Matches, text, text),
		"in_cidr":    of2(core.InCIDR, text, list),
	}
	// usages are for the functions that do not take one name.
	usages = map[string]string{
		"coalesce": "text, text, ...", "lower": "text", "trim": "text", "number": "text, default", "contains": "list, value",
		"startswith": "text, prefix", "endswith": "text, suffix", "matches": "text, pattern", "in_cidr": `ip, ["10.0.0.0/8"]`,
		"fold": "text", "replace": "text, pattern, with", "length": "list",
		"env": `"NAME") or env("NAME", default`, "jsonencode": "value",
	}
	functionNames = slices.Concat(slices.Sorted(maps.Keys(readers)), slices.Sorted(maps.Keys(usages)))

	operators = map[*hclsyntax.Operation]function{
		hclsyntax.OpLogicalAnd:         of2(core.And, boolean, boolean),
		hclsyntax.OpLogicalOr:          of2(core.Or, boolean, boolean),
		hclsyntax.OpEqual:              of2(core.Equal, text, text),
		hclsyntax.OpNotEqual:           of2(core.NotEqual, text, text),
		hclsyntax.OpLessThan:           of2(core.Less, number, number),
		hclsyntax.OpLessThanOrEqual:    of2(core.LessOrEqual, number, number),
		hclsyntax.OpGreaterThan:        of2(core.Greater, number, number),
		hclsyntax.OpGreaterThanOrEqual: of2(core.GreaterOrEqual, number, number),
		hclsyntax.OpAdd:                of2(core.Add, number, number),
		hclsyntax.OpSubtract:           of2(core.Subtract, number, number),
		hclsyntax.OpMultiply:           of2(core.Multiply, number, number),
		hclsyntax.OpDivide:             of2(core.Divide, number, number),
		hclsyntax.OpModulo:             of2(core.Modulo, number, number),
	}
)

func (e *evaluator) call(node *hclsyntax.FunctionCallExpr) value {
	name, args, at := node.Name, e.evalAll(node.Args), node.Range()
	fn, isFunction := functions[name]
	switch {
	case requestValues[name] != nil:
		return e.mistake(at, "Unknown function", "%s is no function. Write it without brackets.", name)
	case !slices.Contains(functionNames, name):
		return e.mistake(node.NameRange, "Unknown function", "There is no function %q.%s", name,
			cmp.Or(syntax.DidYouMean(name, functionNames), " Choose from "+strings.Join(functionNames, ", ")+"."))
	case node.ExpandFinal:
		return e.mistake(at, "Unsupported expression", `"..." cannot spread a list. Write the arguments out.`)
	case isFunction && (fn.params == nil || len(args) == len(fn.params)):
		return e.apply(fn, at, args...)
	case readers[name] != nil && len(args) == 1:
		if !e.isName(name, args[0]) {
			return value{}
		}
		return e.result(readers[name](args[0].text), args[0].at, args)
	case name == "env" && (len(args) == 1 || len(args) == 2):
		return e.env(at, args[0], args[1:])
	case name == "jsonencode" && len(args) == 1:
		return e.jsonencode(args[0])
	}
	return e.mistake(at, "Wrong number of arguments", "Write %s(%s).", name, cmp.Or(usages[name], `"name"`))
}

func (e *evaluator) isName(function string, v value) bool {
	if v.kind != text && v.kind != invalid {
		e.mistake(v.at, "Wrong type", "%s takes a name in quotes, not %s.", function, v.describe())
	}
	return v.kind == text
}

// lift returns the zero Expr after a mistake.
func (e *evaluator) lift(v value) core.Expr {
	expr, culprit := v.toExpr()
	switch {
	case expr.Err() != nil:
		e.mistake(v.at, "Invalid expression", "%v.", expr.Err())
		return core.Expr{}
	case !expr.IsSet() && culprit.kind != invalid:
		e.mistake(culprit.at, "Wrong type", "Write a text, a number, a condition or a list here, not %s.", culprit.describe())
	}
	return expr
}

func (e *evaluator) apply(fn function, at hcl.Range, args ...value) value {
	exprs := make([]core.Expr, len(args))
	for i := range args {
		switch {
		case fn.params == nil:
		case fn.params[i] == list && (args[i].fromEnv || i > 0 && args[i].kind == text):
			args[i] = args[i].asList() // but contains("text", ...) is a mistake
		default:
			args[i] = args[i].as(fn.params[i])
		}
		exprs[i] = e.lift(args[i])
	}
	if slices.Contains(exprs, core.Expr{}) {
		return value{}
	}
	built := fn.build(exprs...)
	if err := built.Err(); err != nil {
		at = blame(err.Error(), args, at)
	}
	return e.result(built, at, args)
}

// result reports what core has against an expression, and works one out that needs no request.
func (e *evaluator) result(built core.Expr, at hcl.Range, args []value) value {
	if err := built.Err(); err != nil {
		return e.mistake(at, "Invalid expression", "%v.", err)
	}
	switch constant, _ := built.Constant(); constant := constant.(type) {
	case string:
		return textValue(constant)
	case bool:
		return boolValue(constant)
	case float64:
		if math.IsNaN(constant) {
			return e.unavailable(at, "Division by zero", "This divides by 0. Change the divisor.")
		}
		return numberValue(constant)
	}
	return value{kind: request, expr: built, parts: sizeOf(args)}
}

// blame returns the range of the argument, or the item of one, that core's message is about.
func blame(message string, args []value, whole hcl.Range) hcl.Range {
	if strings.HasPrefix(message, "error parsing regexp") {
		return args[1].at
	}
	for _, arg := range args {
		if expr, _ := arg.toExpr(); arg.at != (hcl.Range{}) && strings.Contains(message, " "+expr.String()+" is ") {
			return arg.at
		}
	}
	for _, arg := range args {
		if arg.kind != list {
			continue
		}
		for item := range arg.items.all {
			if item.kind == text && strings.HasPrefix(message, strconv.Quote(item.text)) {
				return item.at
			}
		}
	}
	return whole
}
