package echolimit

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/penstock-go/penstock/adapters/kit/echokit"
	"github.com/penstock-go/penstock/core"
)

// From returns the request's admission, which stays valid after the handler has
// returned; c does not. Without an admission it returns nil, whose methods
// return core.ErrNoAdmission.
func From(c echo.Context) *core.Admission { return echokit.From(c) }

var adapter = echokit.New(echokit.Version[echo.Context]{
	Unpack:   unpack,
	Response: response,
	OnStatus: onStatus,
	Routed:   routed,
})

func handler(m *mount) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error { return adapter.Serve(m, c, next) }
	}
}

// unpack takes the response for the key, as programs wrap the context in types of their own.
func unpack(c echo.Context) (key any, w http.ResponseWriter, r *http.Request) {
	response := c.Response()
	return response, response, c.Request()
}

func response(c echo.Context) echokit.Response {
	r := c.Response()
	return echokit.Response{Under: &r.Writer, Status: &r.Status, Committed: &r.Committed}
}

func onStatus(c echo.Context, sent func(status int)) {
	r := c.Response()
	r.Before(func() { sent(r.Status) })
}

// routed returns echo's own reading of a path in which a parameter has taken several segments.
func routed(c echo.Context) string {
	pattern := c.Path()
	if pattern == "" {
		return routedAhead(c)
	}
	values := c.ParamValues()
	last := len(values) - 1
	if last < 0 || !echokit.SwallowsSlash(c.ParamNames()[last], values[last]) {
		return ""
	}
	return echokit.FillPattern(pattern, values, c.Request().URL.RawPath == "")
}

// routedAhead is routed for a middleware that is mounted with Pre, ahead of the router.
func routedAhead(c echo.Context) string {
	e, r := c.Echo(), c.Request()
	router := e.Routers()[r.Host]
	if router == nil {
		router = e.Router()
	}
	trial := e.AcquireContext()
	defer e.ReleaseContext(trial)
	trial.Reset(r, nil)
	router.Find(r.Method, echo.GetPath(r), trial)
	if trial.Path() == "" {
		return ""
	}
	return routed(trial)
}
