package httpkit

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/penstock-go/penstock/adapters/kit"
	"github.com/penstock-go/penstock/core"
)

// trailContext carries a trail to later mounts and to the handler.
type trailContext struct {
	context.Context
	trail kit.Trail
	uri   string
	// request is the one that has this context. It lies here to save an allocation.
	request http.Request
}

type trailKey struct{}

func (c *trailContext) Value(key any) any {
	if key == (trailKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// anyTrail spares the programs that never make a trail the search for one.
var anyTrail atomic.Bool

// WithTrail returns a copy of an admitted request, whose context has its admission
// and what it has been charged. That outlasts the Exchange, and reaches later mounts
// whatever middleware does to the request or the writer.
func (x *Exchange[C]) WithTrail() *http.Request {
	if !anyTrail.Load() {
		anyTrail.Store(true)
	}
	r := x.request
	c := &trailContext{Context: r.Context(), uri: r.RequestURI}
	x.SaveTrail(&c.trail)
	c.request = *r.WithContext(c)
	if bridged, ok := r.Context().(fasthttpRequest); ok {
		bridged.SetUserValue(trailKey{}, c) // fiber's adaptor drops our copy of the request
	}
	return &c.request
}

// From returns the admission that [Exchange.WithTrail] has put in a request's context, or nil.
func From(r *http.Request) *core.Admission {
	if trail := trailOf(r); trail != nil {
		return trail.Admission()
	}
	return nil
}

func (x *Exchange[C]) resumeTrail(r *http.Request) {
	if trail := trailOf(r); trail != nil {
		x.Resume(trail)
	}
}

func trailOf(r *http.Request) *kit.Trail {
	c, ok := r.Context().Value(trailKey{}).(*trailContext)
	if !ok || isSubrequest(r, c.uri) {
		return nil
	}
	return &c.trail
}

// isSubrequest reports whether a handler has made r itself, as for one item of a batch,
// while it serves a request for outerURI. Only a request from a client has a RequestURI.
func isSubrequest(r *http.Request, outerURI string) bool {
	return r.RequestURI == "" && outerURI != ""
}
