package dsl

import (
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl/internal/syntax"
)

const (
	// maxExpansion bounds the parts that locals and for expressions may add to a
	// config. Each use of a name counts all that it stands for.
	maxExpansion = 4_000_000
	// stepWeight is what a part counts that takes memory of its own: a step inside
	// a for expression, or an item that is copied into the config.
	stepWeight = 32
	// maxDepth bounds the stack, which a chain of locals deepens.
	maxDepth = 5000
)

// evaluator walks HCL's syntax tree itself. HCL's own evaluation has no bound
// on time or memory, and knows no value that waits for a request.
type evaluator struct {
	mistakes *syntax.Report
	within   string // the subject of the block being read
	policies []string
	locals   map[string]*local
	pending  []string // the locals being evaluated, outermost first
	scope    scope
	depth    int
	spent    int
	faults   int
	// exhausted says that a bound was passed, after which nothing is evaluated.
	exhausted bool
}

// scope is what an expression does not pass on to the locals that it uses.
type scope struct {
	variables *variable
	// untaken is true in the branch of ? : that a constant condition rules out.
	untaken bool
}

// variable is one of a for expression's.
type variable struct {
	name  string
	value value
	outer *variable
}

func newEvaluator(report *syntax.Report) *evaluator {
	return &evaluator{mistakes: report, locals: make(map[string]*local)}
}

func (e *evaluator) mistake(at hcl.Range, summary, format string, args ...any) value {
	e.faults++
	if !e.exhausted {
		e.mistakes.AddIn(e.within, at, summary, fmt.Sprintf(format, args...))
	}
	return value{}
}

// unavailable is a mistake only where the value is needed.
func (e *evaluator) unavailable(at hcl.Range, summary, format string, args ...any) value {
	if e.scope.untaken {
		return value{}
	}
	return e.mistake(at, summary, format, args...)
}

func (e *evaluator) spend(at hcl.Range, parts int) bool {
	e.spent += parts
	if e.spent > maxExpansion || e.depth > maxDepth {
		e.exhaust(at)
	}
	return !e.exhausted
}

func (e *evaluator) exhaust(at hcl.Range) value {
	e.mistake(at, "Expands too far", "With its locals and for expressions written out, the config would be too large or too deep. Use them fewer times within each other.")
	e.exhausted = true
	return value{}
}

func (e *evaluator) eval(node hclsyntax.Expression) value {
	at, weight := node.Range(), 0
	if e.scope.variables != nil {
		weight = stepWeight
	}
	if !e.spend(at, weight) {
		return value{}
	}
	e.depth++
	v := e.dispatch(node)
	e.depth--
	switch {
	case len(v.text) > syntax.MaxSize:
		return e.exhaust(at)
	case weight > 0 && !e.spend(at, len(v.text)/bytesPerPart):
		return value{}
	}
	v.at = at
	return v
}

func (e *evaluator) evalAll(nodes []hclsyntax.Expression) []value {
	values := make([]value, len(nodes))
	for i, node := range nodes {
		values[i] = e.eval(node)
	}
	return values
}

func (e *evaluator) dispatch(node hclsyntax.Expression) value {
	switch node := node.(type) {
	case *hclsyntax.LiteralValueExpr:
		return e.literal(node.Val, node.SrcRange)
	case *hclsyntax.ParenthesesExpr:
		return e.eval(node.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return e.eval(node.Wrapped)
	case *hclsyntax.TemplateExpr:
		return e.template(node)
	case *hclsyntax.TupleConsExpr:
		return e.list(node)
	case *hclsyntax.ObjectConsExpr:
		return e.object(node)
	case *hclsyntax.ObjectConsKeyExpr:
		if word := hcl.ExprAsKeyword(node.Wrapped); word != "" && !node.ForceNonLiteral {
			return textValue(word)
		}
		return e.eval(node.Wrapped)
	case *hclsyntax.ScopeTraversalExpr:
		return e.reference(node.Traversal)
	case *hclsyntax.RelativeTraversalExpr:
		return e.traverse(e.eval(node.Source), node.Traversal)
	case *hclsyntax.IndexExpr:
		return e.index(e.eval(node.Collection), e.eval(node.Key))
	case *hclsyntax.FunctionCallExpr:
		return e.call(node)
	case *hclsyntax.UnaryOpExpr:
		return e.unary(node)
	case *hclsyntax.BinaryOpExpr:
		return e.apply(operators[node.Op], node.SrcRange, e.eval(node.LHS), e.eval(node.RHS))
	case *hclsyntax.ConditionalExpr:
		return e.conditional(node)
	case *hclsyntax.ForExpr:
		return e.loop(node)
	}
	return e.mistake(node.Range(), "Unsupported expression", "The language has no [*] or .*. Write [for item in list : item.name].")
}

func (e *evaluator) literal(v cty.Value, at hcl.Range) value {
	switch v.Type() {
	case cty.String:
		return textValue(v.AsString())
	case cty.Bool:
		return boolValue(v.True())
	case cty.Number:
		// An index's range includes its brackets, or its dot.
		if n := parseNumber(strings.Trim(e.mistakes.Text(at), "[]. \t\n"), value{}); n.kind == number {
			return n
		}
		return e.mistake(at, "Number too large", "Write a smaller one. Limits go up to 1000000000000.")
	}
	return value{kind: null}
}

func (e *evaluator) template(node *hclsyntax.TemplateExpr) value {
	var joined joiner
	for _, part := range e.evalAll(node.Parts) {
		switch part.kind {
		case text, number, boolean:
			joined.pending.WriteString(part.text)
		case invalid:
			return value{}
		case request:
			if !part.isOfRefusal() {
				return e.mistake(part.at, "Request in a text", `A text is put together at load, when there is no request. For a key of several parts write a list, as in [ip, header("X-Tenant")].`)
			}
			joined.addExpr(part.expr, part.size())
		default:
			return e.mistake(part.at, "Wrong type", "A text can include texts, numbers, true and false, but not %s.", part.describe())
		}
	}
	return joined.value()
}

func (e *evaluator) object(node *hclsyntax.ObjectConsExpr) value {
	v := value{kind: object, members: make(map[string]value, len(node.Items))}
	for _, item := range node.Items {
		key, member := e.eval(item.KeyExpr), e.eval(item.ValueExpr)
		_, taken := v.members[key.text]
		switch {
		case key.kind == invalid:
			v.kind = invalid
		case key.kind != text && key.kind != number:
			v.kind = e.mistake(key.at, "Wrong type", "A name in an object is a text, not %s.", key.describe()).kind
		case taken:
			e.mistake(key.at, "Duplicate name", "The object has %q already. Keep one of the two.", key.text)
		}
		v.members[key.text] = member
		v.parts += key.size() + member.size()
	}
	return v
}

func (e *evaluator) unary(node *hclsyntax.UnaryOpExpr) value {
	operand := e.eval(node.Val)
	if node.Op == hclsyntax.OpLogicalNot {
		return e.apply(of1(core.Not, boolean), node.SrcRange, operand)
	}
	if operand.kind == number && operand.written != "" && operand.number > 0 {
		return parseNumber("-"+operand.written, value{})
	}
	return e.apply(operators[hclsyntax.OpSubtract], node.SrcRange, numberValue(0), operand)
}

func (e *evaluator) conditional(node *hclsyntax.ConditionalExpr) value {
	condition := e.eval(node.Condition).as(boolean)
	branch := func(node hclsyntax.Expression, taken bool) value {
		defer func(outer scope) { e.scope = outer }(e.scope)
		e.scope.untaken = e.scope.untaken || (condition.kind == boolean && condition.truth() != taken)
		return e.eval(node)
	}
	then, otherwise := branch(node.TrueResult, true), branch(node.FalseResult, false)
	if condition.kind == boolean {
		if condition.truth() {
			return then
		}
		return otherwise
	}
	choose := func(want kind) core.Expr {
		a, _ := then.as(want).toExpr()
		b, _ := otherwise.as(want).toExpr()
		return core.If(condition.expr, a, b)
	}
	// Branches such as "100" and 200 can agree only as numbers.
	want, numeric := text, choose(number)
	if numeric.Err() != nil {
		numeric = core.Expr{}
	} else if choose(text).Err() != nil {
		want = number
	}
	v := e.apply(function{[]kind{boolean, want, want}, func(args ...core.Expr) core.Expr {
		return core.If(args[0], args[1], args[2])
	}}, node.SrcRange, condition, then, otherwise)
	v.numeric = numeric
	return v
}

func (e *evaluator) loop(node *hclsyntax.ForExpr) value {
	collection := e.eval(node.CollExpr)
	switch {
	case collection.kind == invalid:
		return value{}
	case collection.kind != list || node.KeyExpr != nil || node.KeyVar != "":
		return e.mistake(node.SrcRange, "Unsupported expression", "for makes a list from a list, as in [for name in local.names : lower(name)].")
	}
	outer, faults := e.scope, e.faults
	defer func() { e.scope = outer }()
	var items []value
	for item := range collection.items.all {
		e.scope.variables = &variable{node.ValVar, item, outer.variables}
		keep := boolValue(true)
		if node.CondExpr != nil {
			keep = e.eval(node.CondExpr).as(boolean)
		}
		switch {
		case keep.kind == invalid || e.faults > faults:
			return value{}
		case keep.kind != boolean:
			return e.mistake(keep.at, "Wrong type", "The if of a for must be true or false at load, not %s.", keep.describe())
		case keep.truth():
			items = append(items, e.eval(node.ValExpr))
		}
	}
	return listValue(items)
}
