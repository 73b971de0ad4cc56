package nethttp

import (
	"net/http"
	"slices"

	"github.com/penstock-go/penstock/adapters/internal/gate"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// Respond writes the engine's response to a Refused or Failed request.
func Respond(w http.ResponseWriter, x *driver.Exchange) {
	x.SetHeaders(w.Header())
	w.WriteHeader(x.Status())
	_, _ = w.Write(x.Body()) // fails only if the client has left
}

// Rejection sets the headers that a reject handler starts with, and returns its argument.
func Rejection(w http.ResponseWriter, x *driver.Exchange) *core.Rejection {
	for name, lines := range x.Headers {
		if gate.PrecedesRejectHandler(name) {
			w.Header()[name] = slices.Clone(lines)
		}
	}
	return x.Rejection()
}
