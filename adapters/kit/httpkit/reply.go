package httpkit

import (
	"net/http"
	"slices"

	"github.com/penstock-go/penstock/core"
)

// Respond writes the engine's response to a request that is Refused or has Failed.
func (x *Exchange[C]) Respond(w http.ResponseWriter) {
	x.SetHeaders(w.Header())
	w.WriteHeader(x.Status())
	_, _ = w.Write(x.Exchange.Body()) // fails only if the client has left
}

// Reject sets the headers that a reject handler starts with, and returns the handler's
// argument. It leaves out Content-Type, as frameworks do not replace one that is there.
func (x *Exchange[C]) Reject(w http.ResponseWriter) *core.Rejection {
	for name, lines := range x.Headers {
		if name != "Content-Type" {
			w.Header()[name] = slices.Clone(lines)
		}
	}
	return x.Rejection()
}
