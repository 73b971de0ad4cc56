package core

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/textblock"
)

// header is that of a response under construction.
type header struct {
	// The first tells of the quota and the second of a refusal, as far as there are such.
	groups [2]fieldGroup
	count  int
	// hooked is what a hook has put in place of the groups.
	hooked []hookedField

	block textblock.Block
	// The callers of a flood, of a calendar and of a bucket that is nearly full are mostly told the same times.
	resetAt, retryAfter textblock.Memo
	draft               []byte
}

// fieldGroup is three fields of one line each, or two if the last value is empty.
// Taking them together spares much of the work that each would need.
type fieldGroup struct {
	names  *[3]string
	values [3]string
}

type hookedField struct {
	name  string
	lines []string
}

func (h *header) reset() { h.count, h.hooked = 0, h.hooked[:0] }

func (h *header) add(names *[3]string, first, second, third string) {
	g := &h.groups[h.count]
	g.names, g.values[0], g.values[1], g.values[2] = names, first, second, third
	h.count++
}

// oneLine keeps a caller's text that a hook put in a header from starting another.
var oneLine = strings.NewReplacer("\r", " ", "\n", " ", "\x00", " ")

func (h *header) replace(with http.Header) {
	h.reset()
	for _, name := range slices.Sorted(maps.Keys(with)) {
		if lines := slices.Clone(with[name]); expr.IsToken(name) && len(lines) > 0 {
			for i := range lines {
				lines[i] = oneLine.Replace(lines[i])
			}
			h.hooked = append(h.hooked, hookedField{http.CanonicalHeaderKey(name), lines})
		}
	}
}

// Headers ranges over the response's fields, each to replace what is under its name. A name
// is in canonical form. Its lines are at least one, and the slice is only borrowed.
func (x *Exchange) Headers(yield func(name string, lines []string) bool) {
	h := &x.reply.header
	for i := range h.count {
		g := &h.groups[i]
		if !yield(g.names[0], g.values[0:1]) || !yield(g.names[1], g.values[1:2]) || (g.values[2] != "" && !yield(g.names[2], g.values[2:3])) {
			return
		}
	}
	for _, field := range h.hooked {
		if !yield(field.name, field.lines) {
			return
		}
	}
}

// SetHeaders puts the Headers into to, for it to keep.
func (x *Exchange) SetHeaders(to http.Header) {
	h := &x.reply.header
	for i := range h.count {
		names, kept := h.groups[i].names, h.block.Three()
		*kept = h.groups[i].values
		// Capped, so that Header.Add cannot reach the next value.
		to[names[0]], to[names[1]] = kept[0:1:1], kept[1:2:2]
		if kept[2] != "" {
			to[names[2]] = kept[2:3:3]
		}
	}
	for _, field := range h.hooked {
		to[field.name] = slices.Clone(field.lines)
	}
}
