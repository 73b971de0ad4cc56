package dsl

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core"
)

// joiner puts a text together from constant pieces, and from values that only a refusal has.
type joiner struct {
	parts []core.Expr
	// pending is the constant text since the last of the parts.
	pending strings.Builder
	size    int
}

func (j *joiner) addExpr(part core.Expr, size int) {
	j.flush()
	j.parts = append(j.parts, part)
	j.size += size
}

func (j *joiner) flush() {
	if j.pending.Len() > 0 {
		j.parts = append(j.parts, core.Text(j.pending.String()))
		j.size += j.pending.Len() / bytesPerPart
		j.pending.Reset()
	}
}

// value is a plain text if every piece was constant.
func (j *joiner) value() value {
	if j.parts == nil {
		return textValue(j.pending.String())
	}
	j.flush()
	return value{kind: request, expr: core.Concat(j.parts...), parts: j.size}
}

// isOfRefusal reports whether a value that is not known at load can stand in a text.
func (v value) isOfRefusal() bool { return core.Concat(v.expr).Err() == nil }

func (e *evaluator) jsonencode(v value) value {
	var encoded joiner
	if !e.encode(&encoded, v) {
		return value{}
	}
	// Encoding a text that is JSON already doubles its backslashes, so the result is paid for.
	return e.use(encoded.value(), v.at)
}

// encode writes what package json would. It goes on after a mistake, to report them all.
func (e *evaluator) encode(to *joiner, v value) (ok bool) {
	ok = true
	switch {
	case v.kind == text:
		to.pending.Write(quoteJSON(v.text))
	case v.kind == number || v.kind == boolean:
		to.pending.WriteString(v.text)
	case v.kind == null:
		to.pending.WriteString("null")
	case v.kind == list:
		to.pending.WriteByte('[')
		for i, item := range v.items.slice() {
			if i > 0 {
				to.pending.WriteByte(',')
			}
			ok = e.encode(to, item) && ok
		}
		to.pending.WriteByte(']')
	case v.kind == object:
		to.pending.WriteByte('{')
		for i, name := range slices.Sorted(maps.Keys(v.members)) {
			if i > 0 {
				to.pending.WriteByte(',')
			}
			to.pending.Write(append(quoteJSON(name), ':'))
			ok = e.encode(to, v.members[name]) && ok
		}
		to.pending.WriteByte('}')
	case v.kind == request && v.isOfRefusal():
		to.addExpr(core.JSONEncode(v.expr), v.size())
	case v.kind == invalid:
		return false
	default:
		e.mistake(v.at, "Not known at load",
			"jsonencode takes what is known at load, and values such as refusal.retry_after, but not %s. To use the request in a response, use core.OnRejected.", v.describe())
		return false
	}
	return ok
}

func quoteJSON(text string) []byte {
	quoted, _ := json.Marshal(text) // every string can be
	return quoted
}
