package core

import (
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/lint"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/problem"
	"github.com/penstock-go/penstock/core/internal/reply"
)

// Validate returns a *ConfigError if cfg has mistakes. New may find more, which depend on its options.
func Validate(cfg Config) error {
	_, err := compile(cfg)
	return err
}

// Warnings lists what is valid in cfg but probably not what its author meant.
// It returns nothing for a config that has mistakes: see Validate.
func Warnings(cfg Config) []Problem {
	compiled, err := compile(cfg)
	if err != nil {
		return nil
	}
	return publicProblems(lint.Warnings(compiled))
}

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

// configError is nil if nothing has been reported.
func configError(top problem.Place) error {
	if len(top.Problems()) == 0 {
		return nil
	}
	return &ConfigError{publicProblems(top.Problems())}
}

func publicProblems(found []problem.Problem) (problems []Problem) {
	for _, p := range found {
		problems = append(problems, Problem(p))
	}
	return problems
}

// The functions below each check one value of a config, and return it in the form that a plan holds.

const (
	minDuration = time.Millisecond
	maxDuration = 400 * 24 * time.Hour
)

func checkNumber(at problem.Place, value, least, most int64) int64 {
	if value < least || value > most {
		reportRange(at, least, most)
	}
	return value
}

func reportRange(at problem.Place, least, most int64) {
	at.Report("Number out of range", "%s must be from %d to %d.", at.Name(), least, most)
}

// checkDuration cuts d to whole microseconds, which is what a store can keep.
func checkDuration(at problem.Place, d time.Duration) int64 {
	if d < minDuration || d > maxDuration {
		at.Report("Duration out of range", "%s must be set to a duration from 1 ms to 400 days.", at.Name())
	}
	return int64(d.Truncate(time.Microsecond))
}

func checkIPv6Prefix(in problem.Place, length, fallback int) int {
	if length == 0 {
		return fallback
	}
	return int(checkNumber(in.In("ipv6_prefix"), int64(length), 1, 128))
}

func checkMaxBody(in problem.Place, size, fallback int64) int64 {
	if size == 0 {
		return fallback
	}
	return checkNumber(in.In("max_body"), size, 1, 1<<30)
}

// checkChoice takes the first choice for the default.
func checkChoice[T ~string](at problem.Place, value T, choices ...T) T {
	if value == "" {
		return choices[0]
	}
	if !slices.Contains(choices, value) {
		at.Report("Unknown value", "%s cannot be %q: choose from %q.", at.Name(), value, choices)
	}
	return value
}

// checkName keeps names fit to stand as they are in headers, JSON and metrics.
func checkName(at problem.Place, name string) {
	unfit := func(c rune) bool { return c < ' ' || c > '~' || c == '"' || c == '\\' }
	if name == "" || len(name) > 128 || strings.ContainsFunc(name, unfit) {
		at.Report("Invalid name", "A name has 1 to 128 printable ASCII characters, without quotes or backslashes, as it is sent in headers.")
	}
}

// checkExpr returns nil for an expression that is not set, or has a mistake.
func checkExpr(at problem.Place, e Expr, want expr.Type) *expr.Node {
	switch n := e.node; {
	case n == nil:
	case n.Err != nil:
		at.Report("Invalid expression", "%v.", n.Err)
	case n.Type != want:
		at.Report("Wrong type", "%s must be %s, but %s.", at.Name(), want, expr.Mismatch(n, want))
	case n.Reads(expr.Refusal):
		reportRefusalOutside(at)
	case n.Reads(expr.Path):
		at.Report("Path outside a key", "A condition on path could be dodged by another spelling of it. Bind the policy to a route instead.")
	default:
		return n
	}
	return nil
}

// checkLimit returns fallback for a limit that is not set.
func checkLimit(at problem.Place, e Expr, fallback plan.Quantity) plan.Quantity {
	return checkQuantity(at, e, 0, fallback)
}

// checkQuantity is for a number that is rounded down, and must be no less than least if it is constant.
func checkQuantity(at problem.Place, e Expr, least int64, fallback plan.Quantity) plan.Quantity {
	n := checkExpr(at, e, expr.Number)
	switch {
	case n == nil:
		return fallback
	case !n.IsConstant():
		return plan.Quantity{Computed: n}
	}
	if value := n.Number(nil); !(value >= float64(least) && value <= plan.MaxLimit) { // also if it is NaN
		reportRange(at, least, plan.MaxLimit)
	}
	return plan.Quantity{Fixed: n.Limit(nil, plan.MaxLimit)}
}

// checkCost returns 1 for a cost that is not set.
func checkCost(at problem.Place, e Expr) plan.Quantity {
	n := checkExpr(at, e, expr.Number)
	switch {
	case n == nil:
		return plan.Quantity{Fixed: 1}
	case !n.IsConstant():
		return plan.Quantity{Computed: n}
	}
	if value := n.Number(nil); !(value > 0 && value <= plan.MaxLimit) { // also if it is NaN
		reportRange(at, 1, plan.MaxLimit)
	}
	return plan.Quantity{Fixed: n.Cost(nil, plan.MaxLimit)}
}

func reportRefusalOutside(at problem.Place) {
	at.Report("Refusal outside reject", "The values of a refusal are known only after the decision. Use them in the body or the headers of a reject block.")
}

func checkReject(at problem.Place, r Reject) {
	if r.Status != 0 {
		checkNumber(at.In("status"), int64(r.Status), 200, 599)
	}
	r.layer().Check(at)
}

func (r Reject) layer() reply.Reject {
	headers := make(map[string]*expr.Node, len(r.Headers))
	for name, value := range r.Headers {
		headers[name] = value.node
	}
	return reply.Reject{Status: r.Status, ContentType: r.ContentType, Body: r.Body, BodyFrom: r.BodyFrom.node, Headers: headers}
}
