package dsl

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/penstock-go/penstock/core"
)

type kind uint8

const (
	invalid kind = iota // its mistake is reported already
	text
	number
	boolean
	null
	list
	object
	policyRef
	request // known only when a request arrives
)

// value is what an expression yields at load.
type value struct {
	kind kind
	at   hcl.Range
	// text is a text, the name of a policy, or the canonical spelling of a number or a boolean.
	text   string
	number float64
	// written is a number as it was typed, unless it was computed.
	written string
	fromEnv bool
	items   *items
	members map[string]value
	expr    core.Expr
	// numeric is expr for where a number is wanted, if that chooses between texts such as "100".
	numeric core.Expr
	// parts counts the values within, a shared one each time it stands.
	parts int
}

func textValue(s string) value { return value{kind: text, text: s} }

func boolValue(truth bool) value { return value{kind: boolean, text: strconv.FormatBool(truth)} }

func numberValue(n float64) value {
	return value{kind: number, number: n, text: strconv.FormatFloat(n, 'f', -1, 64)}
}

func (v value) truth() bool { return v.text == "true" }

const bytesPerPart = 8

// size is about what it takes to walk or to print v.
func (v value) size() int {
	return 1 + v.parts + len(v.text)/bytesPerPart
}

func sizeOf(values []value) (size int) {
	for _, v := range values {
		size += v.size()
	}
	return size
}

func (v value) describe() string {
	switch v.kind {
	case text:
		return fmt.Sprintf("the text %q", v.text)
	case number:
		return "the number " + v.text
	case boolean:
		return v.text
	case list:
		return "a list"
	case object:
		return "an object"
	case policyRef:
		return "a policy"
	case request:
		return v.expr.String()
	}
	return "null"
}

var (
	decimal = regexp.MustCompile(`^[+-]?\d+(\.\d+)?([eE][+-]?\d+)?$`)
	truths  = map[string]bool{"true": true, "yes": true, "on": true, "1": true, "false": false, "no": false, "off": false, "0": false}
)

// as reads a text as the number or the boolean that it spells. Any other value stays as it is.
func (v value) as(want kind) value {
	if v.kind == request && want == number && v.numeric.IsSet() {
		v.expr = v.numeric
	}
	if v.kind != text {
		return v
	}
	converted, word := v, strings.TrimSpace(v.text)
	if truth, ok := truths[strings.ToLower(word)]; ok && want == boolean {
		converted = boolValue(truth)
	} else if want == number && decimal.MatchString(word) {
		converted = parseNumber(word, v)
	}
	converted.at = v.at
	return converted
}

// parseNumber keeps every digit of a whole number, which may be an id.
func parseNumber(written string, otherwise value) value {
	n, _ := strconv.ParseFloat(written, 64)
	if math.IsInf(n, 0) {
		return otherwise
	}
	v := numberValue(n)
	if whole, err := strconv.ParseInt(written, 10, 64); err == nil {
		v.text = strconv.FormatInt(whole, 10)
	}
	v.written = written
	return v
}

// asList splits an environment variable at its commas, and takes any other value for a list of one.
func (v value) asList() value {
	if v.kind == list {
		return v
	}
	items := []value{v}
	if v.kind == text && v.fromEnv {
		items = nil
		for item := range strings.SplitSeq(v.text, ",") {
			if trimmed := strings.TrimSpace(item); trimmed != "" {
				items = append(items, value{kind: text, text: trimmed, at: v.at})
			}
		}
	}
	all := listValue(items)
	all.at = v.at
	return all
}

// toExpr returns the zero Expr, and the value at fault, for what no request could use.
func (v value) toExpr() (core.Expr, value) {
	switch v.kind {
	case text:
		return core.Text(v.text), v
	case boolean:
		return core.Bool(v.truth()), v
	case number:
		if whole, err := strconv.ParseInt(v.text, 10, 64); err == nil {
			return core.Int(whole), v
		}
		return core.Float(v.number), v
	case list:
		items := make([]core.Expr, 0, v.items.count)
		for item := range v.items.all {
			expr, culprit := item.toExpr()
			if !expr.IsSet() {
				return core.Expr{}, culprit
			}
			items = append(items, expr)
		}
		return core.List(items...), v
	}
	return v.expr, v
}
