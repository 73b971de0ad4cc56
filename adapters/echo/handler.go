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
	// The key is the response, as programs wrap the context in types of their own.
	Key:      func(c echo.Context) any { return c.Response() },
	Writer:   func(c echo.Context) http.ResponseWriter { return c.Response() },
	Response: response,
	OnStatus: onStatus,
	Routed:   routed,
})

func handler(m *mount) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error { return adapter.Serve(m, c, next) }
	}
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
	if c.Path() != "" {
		return filledRoute(c)
	}
	// The middleware is mounted with Pre, ahead of the router.
	e, r := c.Echo(), c.Request()
	router := e.Routers()[r.Host]
	if router == nil {
		router = e.Router()
	}
	trial := e.AcquireContext()
	defer e.ReleaseContext(trial)
	trial.Reset(r, nil)
	router.Find(r.Method, echo.GetPath(r), trial)
	return filledRoute(trial)
}

func filledRoute(c echo.Context) string {
	names, values := c.ParamNames(), c.ParamValues()
	for i, value := range values {
		if echokit.SwallowsSlash(names[i], value) {
			return echokit.FillPattern(c.Path(), values, c.Request().URL.RawPath == "")
		}
	}
	return ""
}
