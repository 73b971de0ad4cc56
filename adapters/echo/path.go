package echolimit

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"
)

type request struct{ *flight }

// Path adds echo's own reading, in which /items/7/8 is /items/:id with the id "7/8".
func (r request) Path() (raw, routed string) {
	raw, routed = r.flight.Path()
	if routed != "" && routed == r.HTTP.URL.RawPath {
		// A middleware has rewritten Path alone, as RemoveTrailingSlash does before
		// echo 4.16. The router follows RawPath, so only that may earn an exemption.
		raw, routed = routed, raw
	}
	c := r.Context
	if c.Path() == "" { // mounted with Pre, ahead of the router
		e := c.Echo()
		c = e.AcquireContext()
		defer e.ReleaseContext(c)
		route(c, r.HTTP)
	}
	for i, value := range c.ParamValues() {
		if strings.IndexByte(value, '/') >= 0 && c.ParamNames()[i] != "*" {
			return raw, fill(c.Path(), c.ParamValues(), r.HTTP.URL.RawPath == "")
		}
	}
	return raw, routed
}

func route(c echo.Context, r *http.Request) {
	router := c.Echo().Routers()[r.Host]
	if router == nil {
		router = c.Echo().Router()
	}
	c.Reset(r, nil)
	router.Find(r.Method, echo.GetPath(r), c)
}

// fill writes a pattern with its values, each named one as a single segment.
func fill(pattern string, values []string, decoded bool) string {
	var path strings.Builder
	for pattern != "" {
		first := pattern[0]
		switch {
		case strings.HasPrefix(pattern, `\:`):
			path.WriteByte(':')
			pattern = pattern[2:]
		case (first == ':' || first == '*') && len(values) > 0:
			value := values[0]
			if decoded {
				value = strings.ReplaceAll(value, "%", "%25")
			}
			if first == ':' {
				value = strings.ReplaceAll(value, "/", "%2F")
			}
			path.WriteString(value)
			name, _, _ := strings.Cut(pattern, "/")
			pattern, values = pattern[len(name):], values[1:]
		default:
			path.WriteByte(first)
			pattern = pattern[1:]
		}
	}
	return path.String()
}
