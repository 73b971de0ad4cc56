// Package echokit is what the adapters for echo v4 and v5 share. It imports neither.
// Programs use one of those adapters, and have no need of this package.
//
// An adapter describes its echo in a [Version], makes one [Adapter] of it, and
// calls [Adapter.Serve] from its middleware.
package echokit

import (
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
	// Unpack returns a pointer that is the same at every mount which a request
	// passes, and what the context's methods Response and Request do.
	Unpack func(C) (key any, w http.ResponseWriter, r *http.Request)
	// Response shows the *echo.Response that handlers write to. It may change the context's writer.
	Response func(C) Response
	// OnStatus has sent called when the response's status is about to be written.
	OnStatus func(c C, sent func(status int))
	// Routed returns [FillPattern] of the request's route if [SwallowsSlash] holds for its last parameter, or else "".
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
	return &Adapter[C]{version: version, exchanges: httpkit.Exchanges[C]{Routed: version.Routed}}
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
	key, w, r := a.version.Unpack(c)
	x := a.exchanges.Enter(key, c, w, r)
	defer x.Leave()
	if m.AdmitDirectly(&x.Exchange, x, w.Header()) {
		return next(c)
	}

	outcome := m.Decide(&x.Exchange, x)
	if outcome == driver.Refused && m.Reject != nil {
		return a.reject(c, m.Reject, x.Reject())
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

// reject runs the program's reject handler, with the rejection's status for the default.
func (a *Adapter[C]) reject(c C, handler func(C, *core.Rejection) error, rejection *core.Rejection) error {
	response := a.version.Response(c)
	*response.Status = rejection.Status
	err := handler(c, rejection)
	if err == nil && !*response.Committed {
		_, w, _ := a.version.Unpack(c)
		w.WriteHeader(*response.Status)
	}
	return err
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
