package echolimit

import (
	"net/http"

	"github.com/labstack/echo/v5"

	"github.com/penstock-go/penstock/adapters/kit/echokit"
	"github.com/penstock-go/penstock/core"
)

// From returns the request's admission, which stays valid after the handler has
// returned; c does not. Without an admission it returns nil, whose methods
// return core.ErrNoAdmission.
func From(c *echo.Context) *core.Admission { return echokit.From(c) }

var adapter = echokit.New(echokit.Version[*echo.Context]{
	Unpack:   unpack,
	Response: response,
	OnStatus: onStatus,
	Routed:   routed,
})

func handler(m *mount) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c *echo.Context) error { return adapter.Serve(m, c, next) }
	}
}

// unpack takes the context for the key, as middleware such as echo.WrapMiddleware replaces the response.
func unpack(c *echo.Context) (key any, w http.ResponseWriter, r *http.Request) {
	return c, c.Response(), c.Request()
}

// response puts an echo.Response on top of a writer that another middleware has set.
// The one underneath will not do, as Gzip holds the status back until we have returned.
func response(c *echo.Context) echokit.Response {
	r, ok := c.Response().(*echo.Response)
	if !ok {
		r = echo.NewResponse(c.Response(), c.Logger())
		c.SetResponse(r)
	}
	return echokit.Response{Under: &r.ResponseWriter, Status: &r.Status, Committed: &r.Committed}
}

// onStatus hooks every echo.Response among the writers, as middleware further out may take the upper ones away.
func onStatus(c *echo.Context, sent func(status int)) {
	w := c.Response()
	for {
		r, err := echo.UnwrapResponse(w)
		if err != nil {
			return
		}
		r.Before(func() { sent(r.Status) })
		w = r.Unwrap()
	}
}

// routed returns echo's own reading of a path in which a parameter has taken several segments.
func routed(c *echo.Context) string {
	if c.Path() != "" {
		return filledRoute(c)
	}
	// The middleware is mounted with Pre, ahead of the router.
	e := c.Echo()
	trial := e.AcquireContext()
	defer e.ReleaseContext(trial)
	r := c.Request()
	defer func(pattern string) { r.Pattern = pattern }(r.Pattern) // which Route sets
	trial.Reset(r, nil)
	e.Router().Route(trial)
	return filledRoute(trial)
}

func filledRoute(c *echo.Context) string {
	params := c.PathValues()
	last := len(params) - 1
	if last < 0 || !echokit.SwallowsSlash(params[last].Name, params[last].Value) {
		return ""
	}
	values := make([]string, len(params))
	for i, p := range params {
		values[i] = p.Value
	}
	return echokit.FillPattern(c.Path(), values, c.Request().URL.RawPath == "")
}
