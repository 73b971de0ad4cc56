// Package fiberkit is what the adapters for fiber v2 and v3 share. It imports fasthttp,
// and neither of them. Programs use one of those adapters, and have no need of this package.
//
// An adapter describes its fiber in an [Adapter], and calls [Adapter.Serve] from its middleware.
package fiberkit

import (
	"context"
	"sync"

	"github.com/valyala/fasthttp"

	"github.com/penstock-go/penstock/adapters/kit"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// Context is what fiber's context has in every version.
type Context interface {
	Method(override ...string) string
	Path(override ...string) string
	Next() error
}

// Adapter serves the requests of one version of fiber. Its fields are what
// differs between versions, and all the functions must be set. It must not be copied.
type Adapter[C Context] struct {
	// RequestCtx returns fasthttp's context.
	RequestCtx func(C) *fasthttp.RequestCtx
	// UserContext returns the program's own context, whose end ends a wait in a queue.
	UserContext func(C) context.Context
	// Server returns the app's server.
	Server func(C) *fasthttp.Server
	// String and Bytes are fiber's conversions that do not copy. The engine keeps no
	// such string beyond the request, and nothing writes to such bytes.
	String func([]byte) string
	Bytes  func(string) []byte
	// Normalizes says that Path may have needless escapes and dot segments taken out, as in fiber 3.7.
	Normalizes bool

	idle sync.Pool
}

type (
	admissionKey struct{}
	exchangeKey  struct{}
)

// From returns the request's admission, or nil.
func From(ctx *fasthttp.RequestCtx) *core.Admission {
	admission, _ := ctx.UserValue(admissionKey{}).(*core.Admission)
	return admission
}

// Serve decides a request at a mount, and runs the next handlers if it is admitted.
func (a *Adapter[C]) Serve(m *kit.Mount[C, func(C, *core.Rejection) error], c C) error {
	ctx := a.RequestCtx(c)
	x, entered := ctx.UserValue(exchangeKey{}).(*exchange[C])
	if !entered {
		x = a.enter(ctx)
		defer a.leave(x)
	}
	x.Context = c

	outcome := driver.Admitted
	if !m.AdmitDirectly(&x.Exchange, x, nil) {
		outcome = m.Decide(&x.Exchange, x)
	}
	ownRejection := outcome == driver.Refused && m.Reject != nil
	a.setHeaders(&ctx.Response.Header, x.Headers(), !ownRejection)
	if outcome != driver.Admitted {
		ctx.Response.SetStatusCode(x.Status())
		if ownRejection {
			return m.Reject(c, x.Rejection())
		}
		ctx.Response.SetBodyRaw(x.Exchange.Body())
		return nil
	}

	if !x.findable {
		x.findable = true
		ctx.SetUserValue(exchangeKey{}, x)
	}
	if admission := x.Admission(); admission != nil {
		ctx.SetUserValue(admissionKey{}, admission)
	}
	if x.Hold() == nil {
		return c.Next()
	}
	return a.nextHolding(c, ctx, x.Hold())
}

func (a *Adapter[C]) enter(ctx *fasthttp.RequestCtx) *exchange[C] {
	x, ok := a.idle.Get().(*exchange[C])
	if !ok {
		x = &exchange[C]{adapter: a}
	}
	x.ctx = ctx
	return x
}

func (a *Adapter[C]) leave(x *exchange[C]) {
	if x.findable {
		x.ctx.SetUserValue(exchangeKey{}, nil)
	}
	x.ctx, x.findable, x.normalizesNames = nil, false, false
	x.Reset()
	a.idle.Put(x)
}

// setHeaders copies lines into a response's header. A reject handler chooses its own Content-Type.
func (a *Adapter[C]) setHeaders(header *fasthttp.ResponseHeader, lines []driver.Line, withContentType bool) {
	for i := range lines {
		line := &lines[i]
		isFurther := i > 0 && line.Name == lines[i-1].Name
		switch {
		case line.Name == fasthttp.HeaderContentType:
			if withContentType && !isFurther {
				header.SetContentType(line.Value)
			}
		case isFurther:
			header.Add(line.Name, line.Value)
		case line.Name == fasthttp.HeaderVary, line.Name == fasthttp.HeaderAccessControlExposeHeaders:
			header.Del(line.Name) // the application may have set several lines, and SetCanonical replaces only one
			fallthrough
		default:
			// SetCanonical is quicker than Set, and keeps the name's spelling. It copies what it is given.
			header.SetCanonical(a.Bytes(line.Name), a.Bytes(line.Value))
		}
	}
}
