package echolimit

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/penstock-go/penstock/adapters/internal/nethttp"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

const admissionKey = "github.com/penstock-go/penstock/admission"

// From returns the request's admission, which stays valid after the handler has
// returned; c does not. Without an admission it returns nil, whose methods
// return core.ErrNoAdmission.
func From(c echo.Context) *core.Admission {
	if admission, ok := c.Get(admissionKey).(*core.Admission); ok {
		return admission
	}
	return nethttp.AdmissionOf(c.Request())
}

type flight = nethttp.Flight[echo.Response, echo.Context]

// The key is the response, as programs wrap the context in types of their own.
var flights nethttp.Flights[echo.Response, echo.Context]

func handler(l *limiter) echo.MiddlewareFunc {
	wrap := func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error { return serve(l, c, next) }
	}
	known := new(wrappers)
	return func(next echo.HandlerFunc) echo.HandlerFunc { return known.around(next, wrap) }
}

func serve(l *limiter, c echo.Context, next echo.HandlerFunc) error {
	response := c.Response()
	f := flights.Enter(response, c, c.Request())
	defer f.Leave()
	x := &f.Exchange
	if outcome := l.Decide(&f.Visit.Visit, request{f}); outcome == driver.Refused && l.Reject != nil {
		return reject(c, l.Reject, nethttp.Rejection(response, x))
	} else if outcome != driver.Admitted {
		nethttp.Respond(response, x)
		return nil
	}
	x.SetHeaders(response.Header())
	if admission := x.Admission(); admission != nil {
		c.Set(admissionKey, admission)
	}
	if hold := x.Hold(); hold != nil {
		return nextHolding(c, next, hold)
	}
	return next(c)
}

func reject(c echo.Context, handle RejectHandler, rejection *core.Rejection) error {
	response := c.Response()
	response.Status = rejection.Status
	err := handle(c, rejection)
	if err == nil && !response.Committed {
		response.WriteHeader(response.Status)
	}
	return err
}

// nextHolding runs the handler, and finishes the hold when its response has ended.
func nextHolding(c echo.Context, next echo.HandlerFunc, hold *driver.Hold) error {
	r, response := c.Request(), c.Response()
	ending, w := nethttp.Watch(response.Writer, r, hold)
	if response.Writer = w; response.Committed {
		ending.Sent(response.Status)
	}

	returned := false
	defer ending.FinishUnless(&returned)
	err := next(c)
	returned = true

	if err == nil || !ending.Unanswered() || !hold.NeedsStatus() {
		ending.Returned(r.Context())
		return err
	}
	// Calling the error handler here would hide the error from the middleware further out.
	answered := ending.AwaitErrorHandler(r.Context(), func() int { return http.StatusOK })
	response.Before(func() { answered(response.Status) })
	return err
}
