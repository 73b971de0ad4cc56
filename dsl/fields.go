package dsl

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl/internal/syntax"
)

// field is an attribute, or an item of its list, about to be read as one type.
// One that is not set, or has a mistake, reads as the zero value.
type field struct {
	in   *block
	name string // "limit", or "ban[1]"
	value
}

func (b *block) get(name string) field {
	attribute := b.attributes[name]
	if attribute == nil {
		return field{in: b, name: name}
	}
	b.within = b.subject
	v := b.eval(attribute.Expr)
	b.spots[b.fieldOf(name)] = spot{v.at, attribute.Expr}
	if v.kind == invalid {
		b.failed[b.fieldOf(name)] = true
	}
	return field{b, name, v}
}

func (f field) isSet() bool { return f.kind != invalid }

func (f field) title() string {
	if name, _, isItem := strings.Cut(f.name, "["); isItem {
		return "Each item of " + name
	}
	return f.name
}

func (f field) fail(summary, format string, args ...any) {
	f.in.fail(f.name, f.at, summary, format, args...)
}

// is reports whether the field has a value of the wanted kind, and complains of any other.
func (f field) is(want kind, wanted string) bool {
	switch f.kind {
	case want:
		return true
	case invalid:
	case request:
		f.fail("Not known at load", "%s must be %s, and cannot depend on the request as key, when, cost and limit can.", f.title(), wanted)
	default:
		f.fail("Wrong type", "%s must be %s, not %s.", f.title(), wanted, f.describe())
	}
	return false
}

func (f field) boolean() bool {
	f.value = f.as(boolean)
	return f.is(boolean, "true or false") && f.truth()
}

func (f field) nonEmptyText() string {
	if !f.is(text, "a text in quotes") {
		return ""
	}
	trimmed := strings.TrimSpace(f.text)
	if trimmed == "" {
		f.fail("Empty value", "%s cannot be empty. Give it a value, or remove it.", f.title())
	}
	return trimmed
}

var thousands = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`)

// isWhole complains of a fraction, and of 1.000, which much of the world writes for a thousand.
func (f field) isWhole() bool {
	if f.number != math.Trunc(f.number) || thousands.MatchString(f.written) {
		f.fail("Not a whole number", "%s must be a whole number, written without separators.", f.title())
		return false
	}
	return true
}

func (f field) integer() int64 {
	f.value = f.as(number)
	if !f.is(number, "a whole number") || !f.isWhole() {
		return 0
	}
	const beyondAnyRange = 1 << 53
	return int64(max(min(f.number, beyondAnyRange), -1))
}

// nonZero keeps a 0 that was written from being taken for core's default: core refuses -1 and gives the range.
func nonZero[T ~int64](f field, n T) T {
	if n == 0 && f.isSet() {
		return -1
	}
	return n
}

func (f field) count() int64 { return nonZero(f, f.integer()) }

// smallCount is a count that fits an int on any machine.
func (f field) smallCount() int { return int(min(f.count(), math.MaxInt32)) }

func (f field) duration() time.Duration {
	if f.kind == number {
		f.fail("Duration without a unit", `Write "%ss" for seconds, or "%[1]sm" for minutes.`, f.text)
		return 0
	}
	if !f.is(text, `a duration such as "1m"`) {
		return 0
	}
	d, err := syntax.ParseDuration(f.text)
	if err != nil {
		f.fail("Invalid duration", "%v", err)
		return 0
	}
	return nonZero(f, d)
}

// choose reads one of a few words, however it is spelled.
func choose[T ~string](f field, choices ...T) T {
	if !f.isSet() {
		return ""
	}
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
		if f.kind == text && syntax.Fold(f.text) == syntax.Fold(words[i]) {
			return choice
		}
	}
	listed := `one of "` + strings.Join(words, `", "`) + `"`
	if f.is(text, listed) {
		f.fail("Unknown value", "%s must be %s.%s", f.name, listed, syntax.DidYouMean(f.text, words))
	}
	return ""
}

// each reads a list. One value stands for a list of one.
func each[T any](f field, read func(field) T) []T {
	if !f.isSet() {
		return nil
	}
	items := f.asList().items.slice()
	all := make([]T, len(items))
	for i, item := range items {
		if !f.at.Overlaps(item.at) && !f.in.spend(f.at, stepWeight) { // it is a local's
			return nil
		}
		name := f.name + "[" + strconv.Itoa(i) + "]"
		f.in.spots[f.in.fieldOf(name)] = spot{at: item.at}
		if item.kind == invalid {
			f.in.failed[f.in.fieldOf(name)] = true
		}
		all[i] = read(field{f.in, name, item})
	}
	return all
}

func (f field) policyName() string {
	if f.kind == text || f.is(policyRef, "a policy such as policy.api") {
		return f.text
	}
	return ""
}

// expression reads a value that may depend on the request. Core checks its type.
func (f field) expression(want kind) core.Expr {
	if !f.isSet() {
		return core.Expr{}
	}
	e := f.in.lift(f.as(want))
	if !e.IsSet() {
		f.in.failed[f.in.fieldOf(f.name)] = true
	}
	return e
}

// numberOrExpr reads a quantity that core takes as a number if it is constant, and else as an expression.
func (f field) numberOrExpr() (int64, core.Expr) {
	e := f.quantity()
	constant, _ := e.Constant()
	if n, ok := constant.(float64); ok && n == float64(int64(n)) {
		return int64(n), core.Expr{}
	}
	return 0, e
}

// refill is numberOrExpr where 0 is no valid number.
func (f field) refill() (int64, core.Expr) {
	n, computed := f.numberOrExpr()
	if computed.IsSet() {
		return 0, computed
	}
	return nonZero(f, n), computed
}

// quantity reads a limit or a cost. Core rounds one that is computed; one that is written out must be whole.
func (f field) quantity() core.Expr {
	f.value = f.as(number)
	if f.kind == number && f.written != "" && !f.isWhole() {
		return core.Expr{}
	}
	return f.expression(number)
}
