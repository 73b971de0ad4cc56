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

// Version is what differs between versions of echo. All its fields must be set.
type Version[C Context] struct {
	// Key returns a pointer that is the same at every mount which a request passes.
	Key func(C) any
	// Writer returns what the context's Response method does.
	Writer func(C) http.ResponseWriter
	// Response shows the *echo.Response that handlers write to. It may change what Writer returns.
	Response func(C) Response
	// OnStatus has sent called when the response's status is about to be written.
	OnStatus func(c C, sent func(status int))
	// Routed returns [FillPattern] of the request's route if [SwallowsSlash] holds for a parameter, or else "".
	Routed func(C) string
}

// Response points at the fields of an *echo.Response, whose type differs between versions.
type Response struct {
	// Under is the writer that it wraps.
	Under     *http.ResponseWriter
	Status    *int
	Committed *bool
}

// Adapter serves the requests of one version of echo.
type Adapter[C Context] struct {
	version   Version[C]
	exchanges httpkit.Exchanges[C]
}

// New returns the Adapter for a version.
func New[C Context](version Version[C]) *Adapter[C] {
	a := &Adapter[C]{version: version}
	a.exchanges.Routed = func(c C, raw, other string) (string, string) {
		if other != "" && other == c.Request().URL.RawPath {
			// A middleware has rewritten Path alone, as RemoveTrailingSlash does before
			// echo 4.16. The router follows RawPath, so only that may earn an exemption.
			raw, other = other, raw
		}
		return raw, cmp.Or(version.Routed(c), other)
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
	w := a.version.Writer(c)
	x := a.exchanges.Enter(a.version.Key(c), c, w, c.Request())
	defer x.Leave()

	outcome := m.Decide(&x.Exchange, x)
	if outcome == driver.Refused && m.Reject != nil {
		response := a.version.Response(c)
		*response.Status = x.Status()
		err := m.Reject(c, x.Reject())
		if err == nil && !*response.Committed {
			a.version.Writer(c).WriteHeader(*response.Status)
		}
		return err
	}
	if outcome != driver.Admitted {
		x.Respond()
		return nil
	}

	x.SetHeaders(w.Header())
	if admission := x.Admission(); admission != nil {
		c.Set(admissionKey, admission)
	}
	if x.Hold() == nil {
		return next(c)
	}
	return a.nextHolding(c, next, x.Hold())
}

// nextHolding runs the handler, and finishes the hold when its response has ended.
func (a *Adapter[C]) nextHolding(c C, next func(C) error, held *driver.Hold) error {
	r, response := c.Request(), a.version.Response(c)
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
	a.version.OnStatus(c, hold.Sent)
	return err
}
