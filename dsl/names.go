package dsl

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl/internal/syntax"
)

// requestValues are the names that stand alone.
var requestValues = map[string]func() core.Expr{
	"ip": core.IP, "user": core.User, "method": core.Method, "host": core.Host,
	"route": core.RoutePattern, "path": core.Path, "bearer": core.Bearer, "body_size": core.BodySize, "everyone": core.Everyone,
}

// local is evaluated once, when it is first needed.
type local struct {
	*hclsyntax.Attribute
	value         value
	started, done bool
}

func (e *evaluator) resolve(l *local, usedAt hcl.Range) value {
	if l.done {
		return l.value
	}
	if l.started {
		cycle := slices.Concat(e.pending[slices.Index(e.pending, l.Name):], []string{l.Name})
		return e.mistake(usedAt, "Locals form a cycle", "local.%s. Give one of them a value of its own.", strings.Join(cycle, " uses local."))
	}
	outer := e.scope
	l.started = true
	e.scope, e.pending = scope{}, append(e.pending, l.Name)
	l.value = e.eval(l.Expr)
	e.scope, e.pending = outer, e.pending[:len(e.pending)-1]
	l.done = true
	return l.value
}

func (e *evaluator) reference(path hcl.Traversal) value {
	root, rest, at := path.RootName(), path[1:], path.SourceRange()
	for v := e.scope.variables; v != nil; v = v.outer {
		if v.name == root {
			return e.use(e.traverse(v.value, rest), at)
		}
	}
	if read, ok := requestValues[root]; ok {
		return e.traverse(value{kind: request, expr: read()}, rest)
	}
	if (root != "local" && root != "policy" && root != "refusal") || len(rest) == 0 {
		return e.mistake(at, "Unknown name", "%s", e.adviseOn(path))
	}
	name := e.step(rest[0]).text
	if root == "policy" {
		return e.traverse(value{kind: policyRef, text: name}, rest[1:])
	}
	if root == "refusal" {
		return e.traverse(e.result(core.Refusal(name), at, nil), rest[1:])
	}
	if l := e.locals[name]; l != nil {
		return e.use(e.traverse(e.resolve(l, at), rest[1:]), at)
	}
	return e.mistake(at, "Unknown local", "There is no local.%s.%s", name, suggest(e, name, e.locals, " Declare it in a locals block."))
}

// use pays for writing out what a name stands for.
func (e *evaluator) use(v value, at hcl.Range) value {
	if !e.spend(at, v.size()) {
		return value{}
	}
	return v
}

// maxComparisons bounds the search for near spellings, in a file with very many names and mistakes.
const maxComparisons = 1_000_000

// suggest offers the key nearest to name, or else other advice.
func suggest[T any](e *evaluator, name string, among map[string]T, otherwise string) string {
	if e.faults*len(among) < maxComparisons && !e.scope.untaken {
		if hint := syntax.DidYouMean(name, slices.Sorted(maps.Keys(among))); hint != "" {
			return hint
		}
	}
	return otherwise
}

func (e *evaluator) adviseOn(path hcl.Traversal) string {
	root, inner := path.RootName(), "name"
	if len(path) > 1 {
		inner = e.step(path[1]).text
	}
	switch {
	case e.mistakes.Full():
		return ""
	case root == "local" || root == "policy":
		return fmt.Sprintf("Say which one, as in %s.name.", root)
	case root == "refusal":
		return "Say which of its values, as in refusal.retry_after."
	case e.locals[root] != nil:
		return fmt.Sprintf("Did you mean local.%s?", root)
	case slices.Contains(e.policies, root):
		return fmt.Sprintf("Did you mean policy.%s?", root)
	case len(path) == 1 && slices.Contains(functionNames, root):
		return fmt.Sprintf("%s is a function: write %[1]s(...).", root)
	}
	if len(path) > 1 {
		switch meant := syntax.Nearest(root, []string{"local", "policy", "policies", "refusal", "header", "query", "cookie", "param", "claim", "body", "env"}); meant {
		case "":
		case "local", "refusal":
			return fmt.Sprintf("Did you mean %s.%s?", meant, inner)
		case "policy", "policies":
			return fmt.Sprintf("Did you mean policy.%s?", inner)
		default:
			return fmt.Sprintf("Did you mean %s(%q)?", meant, inner)
		}
	}
	if meant := syntax.Nearest(root, append(slices.Sorted(maps.Keys(requestValues)), "true", "false")); meant != "" {
		return fmt.Sprintf("Did you mean %s?", meant)
	}
	return fmt.Sprintf("If this is a text, put it in quotes: %q. A request has ip, user, bearer, method, host, route, path and body_size, and functions such as header and claim.",
		e.mistakes.Text(path.SourceRange()))
}

// step is the key in .name or ["name"].
func (e *evaluator) step(step hcl.Traverser) (key value) {
	switch step := step.(type) {
	case hcl.TraverseAttr:
		key = textValue(step.Name)
	case hcl.TraverseIndex:
		key = e.literal(step.Key, step.SrcRange)
	}
	key.at = step.SourceRange()
	return key
}

func (e *evaluator) traverse(v value, path hcl.Traversal) value {
	for _, step := range path {
		v = e.index(v, e.step(step))
	}
	return v
}

func (e *evaluator) index(v, key value) value {
	switch position := key.as(number); {
	case v.kind == invalid || key.kind == invalid:
		return value{}
	case key.kind == request:
		return e.mistake(key.at, "Not known at load", "An index cannot depend on the request. Choose with tier blocks, or with ? :.")
	case v.kind == object:
		if member, ok := v.members[key.text]; ok {
			return member
		}
		return e.unavailable(key.at, "Unknown name", "The object has no %q.%s", key.text, suggest(e, key.text, v.members, " Add it, or use one that it has."))
	case v.kind != list:
		return e.mistake(key.at, "Wrong type", `Only lists and objects have parts, and this is %s. For a part of a claim or a body, write claim("a.b").`, v.describe())
	case position.kind == number && position.number >= 0 && position.number < float64(v.items.count) && !strings.Contains(position.text, "."):
		return v.items.slice()[int(position.number)]
	}
	return e.unavailable(key.at, "Invalid index", "The list has %d items. Give a whole number below that, counting from 0.", v.items.count)
}
