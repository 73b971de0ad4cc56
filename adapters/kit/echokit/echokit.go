// Package echokit is what the adapters for echo v4 and v5 share. It imports neither.
package echokit

import (
	"cmp"
	"net/http"

	"github.com/penstock-go/penstock/adapters/kit"
	"github.com/penstock-go/penstock/adapters/kit/httpkit"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// Context is what echo's context has in every version.
type Context interface {
	Request() *http.Request
	Get(key string) any
	Set(key string, value any)
}

// Response shows an *echo.Response, whose type differs between versions.
type Response struct {
	// Writer is what the context's Response method returns.
	Writer http.ResponseWriter
	// Own is the *echo.Response itself.
	Own interface{ Before(func()) }
	// Under points at its field for the writer that it wraps.
	Under *http.ResponseWriter
	// Status and Committed point at its fields of those names.
	Status    *int
	Committed *bool
}

// Adapter serves the requests of one version of echo.
type Adapter[C Context] struct {
	response  func(C) Response
	exchanges httpkit.Exchanges[C]
}

// New returns an Adapter. response finds a request's response. routed returns
// [FillPattern] of its route if [SwallowsSlash] holds for a parameter, or else "".
func New[C Context](response func(C) Response, routed func(C) string) *Adapter[C] {
	a := &Adapter[C]{response: response}
	a.exchanges.Routed = func(c C, raw, other string) (string, string) {
		if other != "" && other == c.Request().URL.RawPath {
			// A middleware has rewritten Path alone, as RemoveTrailingSlash does before
			// echo 4.16. The router follows RawPath, so only that may earn an exemption.
			raw, other = other, raw
		}
		return raw, cmp.Or(routed(c), other)
	}
	return a
}

const admissionKey = "github.com/penstock-go/penstock/admission"

// From returns the request's admission, or nil.
func From(c Context) *core.Admission {
	if admission, ok := c.Get(admissionKey).(*core.Admission); ok {
		return admission
	}
	return httpkit.From(c.Request())
}

// Serve decides a request at a mount, and calls next if it is admitted.
func (a *Adapter[C]) Serve(m *kit.Mount[C, func(C, *core.Rejection) error], c C, next func(C) error) error {
	response := a.response(c)
	// The key is the response, as programs wrap the context in types of their own.
	x := a.exchanges.Enter(response.Own, c, c.Request())
	defer x.Leave()

	outcome := m.Decide(&x.Exchange, x)
	if outcome == driver.Refused && m.Reject != nil {
		*response.Status = x.Status()
		err := m.Reject(c, x.Reject(response.Writer))
		if err == nil && !*response.Committed {
			response.Writer.WriteHeader(*response.Status)
		}
		return err
	}
	if outcome != driver.Admitted {
		x.Respond(response.Writer)
		return nil
	}

	x.SetHeaders(response.Writer.Header())
	if admission := x.Admission(); admission != nil {
		c.Set(admissionKey, admission)
	}
	if x.Hold() == nil {
		return next(c)
	}
	return nextHolding(c, next, response, x.Hold())
}

// nextHolding runs the handler, and finishes the hold when its response has ended.
func nextHolding[C Context](c C, next func(C) error, response Response, held *driver.Hold) error {
	r := c.Request()
	hold, watched := httpkit.Watch(*response.Under, r, held)
	*response.Under = watched
	if *response.Committed {
		hold.Sent(*response.Status)
	}

	defer hold.FinishIfPanicking()
	err := next(c)

	if err == nil || !hold.Unanswered() || !held.NeedsStatus() {
		hold.Returned(r.Context())
		return err
	}
	// Calling the error handler here would hide the error from the middleware further out.
	// The hook is for one of those that takes the watched writer away again, as Gzip does.
	hold.AwaitStatus(r.Context(), func() int { return 0 })
	status := response.Status
	response.Own.Before(func() { hold.Sent(*status) })
	return err
}
