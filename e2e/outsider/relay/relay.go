// Package relay is a small web framework that Penstock knows nothing of.
package relay

import (
	"net/http"
	"slices"
)

// Context is one request.
type Context struct {
	Writer  http.ResponseWriter
	Request *http.Request
	Values  map[any]any
}

// Handler answers a request.
type Handler func(*Context)

// Middleware stands in front of a Handler.
type Middleware func(c *Context, next Handler)

// Chain puts a handler behind middleware, which is listed from the outside in.
func Chain(handler Handler, middleware ...Middleware) Handler {
	for _, m := range slices.Backward(middleware) {
		next := handler
		handler = func(c *Context) { m(c, next) }
	}
	return handler
}

// ServeHTTP makes a Handler an http.Handler.
func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h(&Context{Writer: w, Request: r, Values: make(map[any]any)})
}

// Router finds a request's handler by the patterns of http.ServeMux. The zero value is ready.
type Router struct{ mux http.ServeMux }

// Add adds a route.
func (r *Router) Add(pattern string, handler Handler) {
	r.mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) { handler(w.(routing).context) })
}

// Route is the Handler that calls the request's own.
func (r *Router) Route(c *Context) { r.mux.ServeHTTP(routing{c.Writer, c}, c.Request) }

// routing carries a Context through the ServeMux.
type routing struct {
	http.ResponseWriter
	context *Context
}
