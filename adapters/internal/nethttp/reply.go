package nethttp

import (
	"net/http"
	"unsafe"

	"github.com/penstock-go/penstock/adapters/internal/gate"
	"github.com/penstock-go/penstock/core"
)

// Replier writes responses' headers. It cuts their values and text from blocks
// that last for several requests, and never uses a part twice. The zero value is ready.
type Replier struct {
	values               *[valuesBlock]string
	text                 []byte
	valuesUsed, textUsed int
}

const valuesBlock, textBlock = 32, 480

// SetHeaders puts lines into w's header.
func (r *Replier) SetHeaders(w http.ResponseWriter, lines []core.HeaderLine) {
	if len(lines) == 0 {
		return
	}
	header := w.Header()
	for i := range lines {
		line := &lines[i]
		if r.values == nil || r.valuesUsed == len(r.values) {
			r.values, r.valuesUsed = new([valuesBlock]string), 0
		}
		if len(line.Value) >= len(r.text)-r.textUsed {
			r.text, r.textUsed = make([]byte, len(line.Value)+textBlock), 0
		}
		text := r.text[r.textUsed:]
		length := copy(text, line.Value)
		// Capped, so that Header.Add cannot reach the next value.
		value := r.values[r.valuesUsed : r.valuesUsed+1 : r.valuesUsed+1]
		// Nothing writes to these bytes again. It spares an allocation for each line: see BenchmarkSetHeaders.
		value[0] = unsafe.String(&text[0], length)
		r.valuesUsed, r.textUsed = r.valuesUsed+1, r.textUsed+length
		if line.More {
			header[line.Name] = append(header[line.Name], value[0])
		} else {
			header[line.Name] = value
		}
	}
}

// Respond writes the engine's response to a Refused or Failed request.
func (r *Replier) Respond(w http.ResponseWriter, x *core.Exchange) {
	r.SetHeaders(w, x.Headers())
	w.WriteHeader(x.Status())
	_, _ = w.Write(x.Body()) // fails only if the client has left
}

// Rejection sets the headers that a reject handler starts with, and returns its argument.
func (r *Replier) Rejection(w http.ResponseWriter, x *core.Exchange) *core.Rejection {
	r.SetHeaders(w, gate.ForRejectHandler(x.Headers()))
	return x.Rejection()
}
