package conformance

import (
	"net/http"
	"strings"
	"time"

	"github.com/penstock-go/penstock/core"
)

// spentRPC is a call whose caller has to wait for another 42.5 seconds.
func spentRPC(w *world) request {
	w.serve(fixed("p", 1, "1m"), route("POST /shop.Orders/*", "p"))
	call := w.request("POST /shop.Orders/Place")
	call.passes()
	w.advance(17500 * time.Millisecond)
	return call
}

func (r response) mentions(text string) response {
	if !strings.Contains(r.body, text) {
		r.visit.w.failf("%v got the body %q, want %q in it", r.visit, r.body, text)
	}
	return r
}

var rpcCases = []Case{
	{"gRPC and gRPC-Web are refused with a status, in the request's codec", func(w *world) {
		call := spentRPC(w)
		for _, contentType := range []string{"application/grpc", "application/grpc-web+proto", "application/grpc-web-text"} {
			call.sending(contentType, "\x00\x00\x00\x00\x00").gets(http.StatusOK).says("").
				has("Content-Type", contentType).has("Grpc-Status", "8").has("Grpc-Retry-Pushback-Ms", "42500")
		}
	}},
	{"Connect is refused with its own error", func(w *world) {
		call := spentRPC(w).with("Connect-Protocol-Version", "1")
		call.sending(jsonType, "{}").refused().has("Content-Type", jsonType).mentions(`"code":"resource_exhausted"`)
		call.sending("application/connect+json", "\x00\x00\x00\x00\x02{}").gets(http.StatusOK).
			has("Content-Type", "application/connect+json").mentions(`{"error":{"code":"resource_exhausted"`)
	}},
	{"a reject handler answers only plain requests", func(w *world) {
		w.app.Use[0].Reject = func(c Call, _ *core.Rejection) { c.Respond(http.StatusTeapot, "later") }
		call := spentRPC(w)
		call.sending("application/grpc-web", "").gets(http.StatusOK).has("Grpc-Status", "8")
		call.sending(jsonType, "{}").gets(http.StatusTeapot)
	}},
}
