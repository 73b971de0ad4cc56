package conformance

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core"
)

// HTTPCall is the Call of net/http. The harness of a framework that is built
// on net/http embeds it, and overrides what the framework does in its own way.
type HTTPCall struct {
	Writer  http.ResponseWriter
	Request *http.Request
	// Admitted is what the adapter's From returns for the request.
	Admitted *core.Admission
}

// Header implements Call.
func (c HTTPCall) Header(name string) string { return c.Request.Header.Get(name) }

// Param implements Call.
func (c HTTPCall) Param(name string) string { return c.Request.PathValue(name) }

// Body implements Call.
func (c HTTPCall) Body() ([]byte, error) { return io.ReadAll(c.Request.Body) }

// Bind decodes JSON whatever the content type says, as most plain handlers do.
func (c HTTPCall) Bind(login *Login) error { return json.NewDecoder(c.Request.Body).Decode(login) }

// FormValue implements Call.
func (c HTTPCall) FormValue(name string) string { return c.Request.FormValue(name) }

// Admission implements Call.
func (c HTTPCall) Admission() *core.Admission { return c.Admitted }

// AddHeader implements HeaderAdder.
func (c HTTPCall) AddHeader(name, value string) { c.Writer.Header().Add(name, value) }

// Respond leaves a 200 implicit, as handlers do.
func (c HTTPCall) Respond(status int, body string) {
	if status != http.StatusOK {
		c.Writer.WriteHeader(status)
	}
	_, _ = io.WriteString(c.Writer, body) // the client notices what is missing
}

// Fail implements Call.
func (c HTTPCall) Fail(status int) { http.Error(c.Writer, http.StatusText(status), status) }

// Stream asserts http.Flusher, which a wrapped writer must not hide.
func (c HTTPCall) Stream(write func(send func(string) error)) {
	write(func(piece string) error {
		_, err := io.WriteString(c.Writer, piece)
		c.Writer.(http.Flusher).Flush()
		return err
	})
}

// Upgrade asserts http.Hijacker, as websocket libraries do.
func (c HTTPCall) Upgrade(serve func(net.Conn), detach bool) {
	conn, _, err := c.Writer.(http.Hijacker).Hijack()
	if err != nil {
		panic(err)
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	if detach {
		go serve(conn)
	} else {
		serve(conn)
	}
}

// NetHTTP builds apps for an adapter of net/http whose type of option is O.
type NetHTTP[O any] struct {
	// Adapter needs no Guard.
	Adapter Adapter[func(http.Handler) http.Handler, O]
	From    func(*http.Request) *core.Admission
	// Router returns a router that serves each route with its handler, behind
	// the middleware. If it is nil, an http.ServeMux does.
	Router func(middleware func(http.Handler) http.Handler, routes []Route, handler func(Route) http.Handler) http.Handler
}

// Build is for Harness.Build.
func (n NetHTTP[O]) Build(app App) Server {
	n.Adapter.Guard = n.guard
	if n.Router == nil {
		n.Router = serveMux
	}
	behind := func(layers []Layer, handler http.Handler) http.Handler {
		for _, middleware := range slices.Backward(n.Adapter.Chain(app.Engine, layers)) {
			handler = middleware(handler)
		}
		return handler
	}
	root := n.Router(
		func(next http.Handler) http.Handler { return behind(app.Use, next) },
		app.Routes,
		func(route Route) http.Handler {
			return behind(route.Use, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { route.Handle(HTTPCall{w, r, n.From(r)}) }))
		})
	return &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			if recover() != nil {
				w.WriteHeader(http.StatusInternalServerError)
			}
		}()
		if app.Log != nil {
			logged := &loggedWriter{w, http.StatusOK}
			defer func() { app.Log(logged.status) }()
			w = logged
		}
		root.ServeHTTP(w, r)
	})}
}

func (n NetHTTP[O]) guard(admits func(Call) bool) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if admits(HTTPCall{w, r, n.From(r)}) {
				next.ServeHTTP(w, r)
			}
		})
	}
}

func serveMux(middleware func(http.Handler) http.Handler, routes []Route, handler func(Route) http.Handler) http.Handler {
	mux := http.NewServeMux()
	for _, route := range routes {
		mux.Handle(strings.TrimSpace(route.Method+" "+route.Pattern("{%s}", "{rest...}")), handler(route))
	}
	return middleware(mux)
}

type loggedWriter struct {
	http.ResponseWriter
	status int
}

func (w *loggedWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}
