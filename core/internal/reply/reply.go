// Package reply turns a decision into the headers and the body of a response.
package reply

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/textblock"
)

// Reply is a response under construction. Its buffers serve one request after
// another. The zero value is ready.
type Reply struct {
	// Status and Body are for a request that is turned away. Body is never changed afterwards.
	Status int
	Body   []byte

	// names and values are the header's fields, of one line each.
	names, values []string
	// replaced is the header that a hook has put in their place, sorted by name.
	replaced []field

	block textblock.Block
	// The callers of a flood, of a calendar and of a bucket that is nearly full are mostly told the same times.
	resetAt, retryAfter textblock.Memo
	draft               []byte
}

type field struct {
	name  string
	lines []string
}

// Reset empties the header.
func (r *Reply) Reset() {
	r.names, r.values, r.replaced = r.names[:0], r.values[:0], r.replaced[:0]
}

// add appends a field. Its name must be in the canonical form of net/http.
func (r *Reply) add(name, value string) {
	r.names = append(r.names, name)
	r.values = append(r.values, value)
}

// Headers ranges over the fields. The lines of each are only borrowed.
func (r *Reply) Headers(yield func(name string, lines []string) bool) {
	for i, name := range r.names {
		if !yield(name, r.values[i:i+1]) {
			return
		}
	}
	for _, f := range r.replaced {
		if !yield(f.name, f.lines) {
			return
		}
	}
}

// SetHeaders puts the fields into a header, for it to keep.
func (r *Reply) SetHeaders(to http.Header) {
	if len(r.names) > 0 {
		values := r.block.List(r.values)
		for i, name := range r.names {
			to[name] = values[i : i+1 : i+1] // capped, so that Header.Add cannot reach the next value
		}
	}
	for _, f := range r.replaced {
		to[f.name] = slices.Clone(f.lines)
	}
}

// oneLine keeps a caller's text in a header from starting another.
var oneLine = strings.NewReplacer("\r", " ", "\n", " ", "\x00", " ")

// Replace takes on the response as a program's hook has left it, apart from what cannot be sent.
func (r *Reply) Replace(status int, header http.Header, body []byte) {
	r.Reset()
	r.Body = body
	if status >= 200 && status <= 599 {
		r.Status = status
	}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if !expr.IsToken(name) || len(header[name]) == 0 {
			continue
		}
		lines := make([]string, len(header[name]))
		for i, line := range header[name] {
			lines[i] = oneLine.Replace(line)
		}
		r.replaced = append(r.replaced, field{http.CanonicalHeaderKey(name), lines})
	}
}
