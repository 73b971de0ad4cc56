package nethttp

import (
	"net/http"
	"unsafe"

	"github.com/penstock-go/penstock/adapters/internal/gate"
	"github.com/penstock-go/penstock/core"
)

// SetHeaders puts lines into w's header, with one allocation for all but the longest.
func SetHeaders(w http.ResponseWriter, lines []core.HeaderLine) {
	if len(lines) == 0 {
		return
	}
	header := w.Header()
	if len(header) >= len(lines) && hasAll(header, lines) {
		return // a later mount had nothing to add
	}
	size := 0
	for i := range lines {
		size += len(lines[i].Value)
	}
	values, text := newBlock(len(lines), size)
	for i := range lines {
		line := &lines[i]
		n := copy(text, line.Value)
		// Nothing writes to these bytes again. For three headers, BenchmarkSetHeaders
		// has one allocation in place of six, and about a third less time.
		values[i], text = unsafe.String(unsafe.SliceData(text), n), text[n:]
		if line.More {
			header[line.Name] = append(header[line.Name], values[i])
		} else {
			header[line.Name] = values[i : i+1 : i+1] // so that Header.Add cannot reach the next value
		}
	}
}

func hasAll(header http.Header, lines []core.HeaderLine) bool {
	for i := range lines {
		if values := header[lines[i].Name]; len(values) != 1 || lines[i].More || values[0] != string(lines[i].Value) {
			return false
		}
	}
	return true
}

// newBlock returns room for header values and for their text. The sizes suit an
// admission, a refusal, and the IETF fields of several policies.
func newBlock(lines, size int) ([]string, []byte) {
	switch {
	case lines <= 3 && size <= 32:
		b := new(block[[3]string, [32]byte])
		return b.values[:], b.text[:]
	case lines <= 6 && size <= 80:
		b := new(block[[6]string, [80]byte])
		return b.values[:], b.text[:]
	case lines <= 8 && size <= 384:
		b := new(block[[8]string, [384]byte])
		return b.values[:], b.text[:]
	}
	return make([]string, lines), make([]byte, size)
}

type block[Values, Text any] struct {
	values Values
	text   Text
}

// Respond writes the engine's response to a Refused or Failed request.
func Respond(w http.ResponseWriter, x *core.Exchange) {
	SetHeaders(w, x.Headers())
	w.WriteHeader(x.Status())
	_, _ = w.Write(x.Body()) // fails only if the client has left
}

// Rejection sets the headers that a reject handler starts with, and returns its argument.
func Rejection(w http.ResponseWriter, x *core.Exchange) *core.Rejection {
	SetHeaders(w, gate.ForRejectHandler(x.Headers()))
	return x.Rejection()
}
