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

	// Header has the lines of one name next to each other.
	Header []Line

	block textblock.Block
	// The callers of a flood, of a calendar and of a bucket that is nearly full are mostly told the same times.
	resetAt, retryAfter textblock.Memo
	draft               []byte
}

// Line is one line of a response's header. Its Name is in the canonical form of net/http.
type Line struct{ Name, Value string }

// Reset empties the header.
func (r *Reply) Reset() { r.Header = r.Header[:0] }

func (r *Reply) add(name, value string) { r.Header = append(r.Header, Line{name, value}) }

// set adds a field in place of any other of its name.
func (r *Reply) set(name, value string) {
	r.remove(name)
	r.add(name, value)
}

func (r *Reply) remove(name string) {
	r.Header = slices.DeleteFunc(r.Header, func(line Line) bool { return line.Name == name })
}

// find returns the first line of a name, or nil.
func (r *Reply) find(name string) *Line {
	for i := range r.Header {
		if r.Header[i].Name == name {
			return &r.Header[i]
		}
	}
	return nil
}

// SetHeaders puts the Header into to, for it to keep.
func (r *Reply) SetHeaders(to http.Header) {
	values, previous := r.block.List(len(r.Header)), ""
	for i := range values {
		line := &r.Header[i]
		if line.Name == previous {
			to.Add(line.Name, line.Value)
			continue
		}
		previous, values[i] = line.Name, line.Value
		to[previous] = (*[1]string)(values[i:])[:] // capped, so that Header.Add cannot reach the next value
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
		canonical := http.CanonicalHeaderKey(name)
		r.remove(canonical) // the hook may have spelt it in two ways
		for _, value := range header[name] {
			r.add(canonical, oneLine.Replace(value))
		}
	}
}
