package core

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/core/internal/expr"
)

// Problem is one mistake in a Config, or one warning about it.
type Problem struct {
	// Field is the way to the value at fault, in the names of the policy
	// language and with positions from 0: "global[1]", "policy[2].queue.timeout",
	// "policy[0].tier[1].when", "route[3].policies[0]". It is "policy[2].name" for
	// a name, "route[3].pattern" for a pattern, and "" for the whole.
	Field string
	// Subject names what the field belongs to, as in `policy "login"`; "" at the top level.
	Subject string
	// Summary is short and stable; Detail says how to fix it.
	Summary, Detail string
}

func (p Problem) String() string {
	parts := slices.DeleteFunc([]string{p.Subject, p.Field, p.Summary, p.Detail}, func(s string) bool { return s == "" })
	return strings.Join(parts, ": ")
}

// ConfigError holds every mistake found in a Config.
type ConfigError struct{ Problems []Problem }

func (e *ConfigError) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		lines[i] = "penstock: " + p.String()
	}
	return strings.Join(lines, "\n")
}

// Validate returns a *ConfigError if cfg has mistakes. New may find more, which depend on its options.
func Validate(cfg Config) error {
	_, err := compile(cfg)
	return err
}

const (
	maxLimit    = 1_000_000_000_000
	maxSegments = 1000
	minDuration = time.Millisecond
	maxDuration = 400 * 24 * time.Hour
)

// place is a field of a Config, at which problems can be reported.
type place struct {
	problems       *[]Problem
	field, subject string
}

func (p place) in(field string) place {
	if p.field != "" {
		field = p.field + "." + field
	}
	p.field = field
	return p
}

func (p place) item(field string, i int) place { return p.in(fmt.Sprintf("%s[%d]", field, i)) }

func (p place) block(kind string, i int, label string) place {
	p = p.item(kind, i)
	p.subject = strings.TrimPrefix(fmt.Sprintf("%s, %s %q", p.subject, kind, label), ", ")
	return p
}

// name is the last field's, without position.
func (p place) name() string {
	name, _, _ := strings.Cut(p.field[strings.LastIndexByte(p.field, '.')+1:], "[")
	return name
}

func (p place) report(summary, format string, args ...any) {
	*p.problems = append(*p.problems, Problem{p.field, p.subject, summary, fmt.Sprintf(format, args...)})
}

func (p place) err() error {
	if len(*p.problems) == 0 {
		return nil
	}
	return &ConfigError{*p.problems}
}

func (p place) number(value, least, most int64) int64 {
	if value < least || value > most {
		p.report("Number out of range", "%s must be from %d to %d.", p.name(), least, most)
	}
	return value
}

// duration is cut to whole microseconds, which is what a store can keep.
func (p place) duration(d time.Duration) int64 {
	if d < minDuration || d > maxDuration {
		p.report("Duration out of range", "%s must be set to a duration from 1 ms to 400 days.", p.name())
	}
	return int64(d.Truncate(time.Microsecond))
}

// oneOf takes the first choice for the default.
func oneOf[T ~string](p place, value T, choices ...T) T {
	if value == "" {
		return choices[0]
	}
	if !slices.Contains(choices, value) {
		p.report("Unknown value", "%s cannot be %q: choose from %q.", p.name(), value, choices)
	}
	return value
}

// expression returns nil for one that is not set, or has a mistake.
func (p place) expression(e Expr, want expr.Type) *expr.Node {
	switch n := e.node; {
	case n == nil:
	case n.Err != nil:
		p.report("Invalid expression", "%v.", n.Err)
	case n.Type != want:
		p.report("Wrong type", "%s must be %s, but %s.", p.name(), want, expr.Mismatch(n, want))
	case n.Reads(expr.Path):
		p.report("Path outside a key", "A condition on path could be dodged by another spelling of it. Bind the policy to a route instead.")
	default:
		return n
	}
	return nil
}

// quantity is a limit or a cost: a constant, or a number read from the request.
type quantity struct {
	fixed    int64
	computed *expr.Node
}

func (p place) quantity(e Expr, fallback quantity, least int64) quantity {
	n := p.expression(e, expr.Number)
	switch {
	case n == nil:
		return fallback
	case !n.IsConstant():
		return quantity{computed: n}
	}
	if value := n.Number(nil); !(value >= 0 && value <= maxLimit) {
		return quantity{fixed: p.number(-1, least, maxLimit)}
	} else if least > 0 && value > 0 {
		return quantity{fixed: n.Cost(nil, maxLimit)}
	}
	return quantity{fixed: p.number(n.Limit(nil, maxLimit), least, maxLimit)}
}

func (q *quantity) limit(env expr.Env) int64 {
	if q.computed == nil {
		return q.fixed
	}
	return q.computed.Limit(env, maxLimit)
}
