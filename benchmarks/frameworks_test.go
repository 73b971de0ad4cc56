package benchmarks

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/gofiber/fiber/v2"
	"github.com/labstack/echo/v4"
	"github.com/valyala/fasthttp"
)

const callers = 1024

// traffic is one request from each caller, in the terms of net/http.
type traffic struct {
	requests []*http.Request
	body     []byte
}

func newTraffic(count int, edit func(caller int, r *http.Request)) traffic {
	t := traffic{requests: make([]*http.Request, count)}
	for i := range t.requests {
		r := httptest.NewRequest(http.MethodGet, servicePath(i), nil)
		r.RemoteAddr = address(i) + ":54321"
		r.Header = http.Header{"Accept": {"*/*"}, "Accept-Encoding": {"gzip"}, "User-Agent": {"bench"}}
		t.requests[i] = r
		if edit != nil {
			edit(i, r)
		}
	}
	return t
}

// server answers a caller's request, with no socket, and returns the status.
type server func(caller int) int

// recorder is the least that a ResponseWriter can be.
type recorder struct {
	header http.Header
	status int
}

func (r *recorder) Header() http.Header         { return r.header }
func (r *recorder) WriteHeader(status int)      { r.status = status }
func (r *recorder) Write(p []byte) (int, error) { return len(p), nil }

// serveHTTP serves every caller in one Request, and has their texts lie in the order
// of use: a real server has just written a request, so it is in the cache.
func serveHTTP(h http.Handler, t traffic) server {
	type prepared struct {
		peer, uri, path, query string
		header                 http.Header
	}
	var text strings.Builder
	packed := func(s string) string {
		text.WriteString(s)
		return text.String()[text.Len()-len(s):]
	}
	requests := make([]prepared, len(t.requests))
	for i, r := range t.requests {
		peer, uri := packed(r.RemoteAddr), packed(r.URL.RequestURI())
		u := must(url.ParseRequestURI(uri))
		requests[i] = prepared{peer, uri, u.Path, u.RawQuery, r.Header}
	}
	w, body := &recorder{header: make(http.Header)}, bytes.NewReader(nil)
	r, readCloser := httptest.NewRequest(http.MethodGet, "/", nil), io.NopCloser(body)
	return func(caller int) int {
		p := &requests[caller]
		r.RemoteAddr, r.RequestURI, r.URL.Path, r.URL.RawQuery, r.Header = p.peer, p.uri, p.path, p.query, p.header
		if t.body != nil {
			body.Reset(t.body)
			r.Body, r.ContentLength = readCloser, int64(len(t.body))
		}
		clear(w.header)
		w.status = 0
		h.ServeHTTP(w, r)
		return w.status
	}
}

// stdlibServer has no router. A ServeMux would run behind the limiter, so a
// refusal would skip it and seem to cost less than nothing.
func stdlibServer(t traffic, middleware ...func(http.Handler) http.Handler) server {
	var h http.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) })
	for _, m := range slices.Backward(between(outerStdlib, middleware, innerStdlib)) {
		h = m(h)
	}
	return serveHTTP(h, t)
}

func eachRoute(add func(path string)) {
	for _, resource := range resources {
		add("/api/" + resource)
		add("/api/" + resource + "/:id")
	}
}

func ginServer(t traffic, middleware ...gin.HandlerFunc) server {
	gin.SetMode(gin.ReleaseMode)
	r := gin.New()
	r.Use(between[gin.HandlerFunc](outerGin, middleware, innerGin)...)
	eachRoute(func(path string) { r.GET(path, func(c *gin.Context) { c.Status(http.StatusOK) }) })
	return serveHTTP(r, t)
}

func echoServer(t traffic, middleware ...echo.MiddlewareFunc) server {
	e := echo.New()
	e.Use(between[echo.MiddlewareFunc](outerEcho, middleware, innerEcho)...)
	eachRoute(func(path string) { e.GET(path, func(c echo.Context) error { return c.NoContent(http.StatusOK) }) })
	return serveHTTP(e, t)
}

func fiberServer(t traffic, middleware ...fiber.Handler) server {
	app := fiber.New()
	for _, m := range between[fiber.Handler](outerFiber, middleware, innerFiber) {
		app.Use(m)
	}
	eachRoute(func(path string) { app.Get(path, func(*fiber.Ctx) error { return nil }) })
	return serveFastHTTP(app.Handler(), t)
}

// serveFastHTTP serves every caller on one RequestCtx, as a connection's requests are.
func serveFastHTTP(handler fasthttp.RequestHandler, t traffic) server {
	ctx := new(fasthttp.RequestCtx)
	ctx.Init(new(fasthttp.Request), nil, nil)
	type prepared struct {
		uri     string
		peer    net.Addr
		headers [][2]string
	}
	requests := make([]prepared, len(t.requests))
	for i, r := range t.requests {
		requests[i] = prepared{uri: r.URL.RequestURI(), peer: net.TCPAddrFromAddrPort(netip.MustParseAddrPort(r.RemoteAddr))}
		for name, lines := range r.Header {
			if name != "Accept" && name != "Accept-Encoding" && name != "User-Agent" {
				requests[i].headers = append(requests[i].headers, [2]string{name, lines[0]})
			}
		}
	}
	ctx.Request.Header.SetHost("example.com")
	ctx.Request.SetBody(t.body)
	return func(caller int) int {
		r := &requests[caller]
		ctx.Request.SetRequestURI(r.uri)
		ctx.SetRemoteAddr(r.peer)
		for _, header := range r.headers {
			if header[0] == "Cookie" {
				ctx.Request.Header.DelAllCookies() // Set adds to them
			}
			ctx.Request.Header.Set(header[0], header[1])
		}
		ctx.Response.Reset()
		handler(ctx)
		ctx.ResetUserValues()
		return ctx.Response.StatusCode()
	}
}

// timeRequests has every caller call twice, then times requests that must get the status.
func timeRequests(b *testing.B, serve server, count, status int) {
	for i := range 2 * count {
		serve(i % count)
	}
	b.ReportAllocs()
	i := 0
	for b.Loop() {
		if got := serve(i); got != status {
			b.Fatalf("got status %d, want %d", got, status)
		}
		i++
		if i == count {
			i = 0
		}
	}
}
