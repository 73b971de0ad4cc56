package nethttp

import (
	"net/http"

	"github.com/penstock-go/penstock/adapters/internal/gate"
	"github.com/penstock-go/penstock/core"
)

// SetHeaders puts fields into a response's header.
func SetHeaders(header http.Header, fields []core.HeaderField) {
	for i := range fields {
		header[fields[i].Name] = fields[i].Values
	}
}

// Respond writes the engine's response to a Refused or Failed request.
func Respond(w http.ResponseWriter, x *core.Exchange) {
	SetHeaders(w.Header(), x.Headers())
	w.WriteHeader(x.Status())
	_, _ = w.Write(x.Body()) // fails only if the client has left
}

// Rejection sets the headers that a reject handler starts with, and returns its argument.
func Rejection(w http.ResponseWriter, x *core.Exchange) *core.Rejection {
	SetHeaders(w.Header(), gate.ForRejectHandler(x.Headers()))
	return x.Rejection()
}
