package httpkit

import (
	"context"
	"net/http"
	"reflect"
	"runtime"
	"sync/atomic"

	"github.com/penstock-go/penstock/core/driver"
)

// Serve runs a net/http handler, and finishes the hold when its response has ended.
//
// A handler that returns with nothing written has normally answered 200. But
// frameworks have bridges that mount net/http middleware, and behind one of
// those the real answer may be still to come. Serve waits for it there.
func Serve(next http.Handler, w http.ResponseWriter, r *http.Request, held *driver.Hold) {
	hold, watched := Watch(w, r, held)
	defer hold.FinishIfPanicking()
	next.ServeHTTP(watched, r)

	ctx := r.Context()
	if !hold.Unanswered() {
		hold.Returned(ctx)
		return
	}
	if request := fasthttpRequestOf(ctx); request != nil {
		hold.awaitFasthttp(request)
		return
	}
	if response, ok := unwrapTo[echoResponse](w); ok && held.NeedsStatus() {
		hold.awaitEcho(ctx, response)
		return
	}
	// Under gin's bridges the handlers may write past our writer, to one that keeps the status.
	if keeper, ok := unwrapTo[ginWriter](w); ok {
		hold.Wrote(keeper.Size())
		if keeper.Status() != http.StatusOK {
			hold.Sent(keeper.Status())
		}
	}
	hold.Returned(ctx)
}

// ginWriter is a gin.ResponseWriter.
type ginWriter interface {
	Status() int
	Size() int
}

// unwrapTo returns the first of w and the writers under it that is a T.
func unwrapTo[T any](w http.ResponseWriter) (found T, ok bool) {
	for {
		if found, ok := w.(T); ok {
			return found, true
		}
		wrapper, wraps := w.(interface{ Unwrap() http.ResponseWriter })
		if !wraps {
			return found, false
		}
		w = wrapper.Unwrap()
	}
}

// echoResponse is an *echo.Response.
type echoResponse interface{ Before(func()) }

// awaitEcho is for echo.WrapMiddleware, which hides the handler's error from us. If there
// is one, echo's error handler answers it through our writer after we have returned.
func (h *Hold) awaitEcho(ctx context.Context, response echoResponse) {
	var written atomic.Bool
	response.Before(func() { written.Store(true) })
	endIsSeen := endsWithRequest(ctx)
	h.AwaitStatus(ctx, func() int {
		if endIsSeen && !written.Load() {
			return http.StatusOK // the request is over, and nobody had anything to say
		}
		return 0
	})
}

// fasthttpRequest is a *fasthttp.RequestCtx, which fiber's adaptor makes the context of
// a converted request. Naming the type would link fasthttp into every net/http program.
type fasthttpRequest interface {
	SetUserValue(key, value any)
	ConnRequestNum() uint64
}

// fasthttpRequestOf returns ctx or that parent of it which is fasthttp's request, or nil.
func fasthttpRequestOf(ctx context.Context) fasthttpRequest {
	if ctx.Value(http.ServerContextKey) != nil {
		return nil
	}
	for ctx != nil {
		if request, ok := ctx.(fasthttpRequest); ok {
			return request
		}
		ctx, _ = fieldOf(ctx, "Context").(context.Context) // each context embeds its parent
	}
	return nil
}

// fieldOf returns an exported field of the struct that pointer points at: as it
// is if it is an interface, and otherwise its address. It returns nil if there is none.
func fieldOf(pointer any, name string) any {
	value := reflect.ValueOf(pointer)
	if value.Kind() != reflect.Pointer || value.Elem().Kind() != reflect.Struct {
		return nil
	}
	field := value.Elem().FieldByName(name)
	switch {
	case !field.IsValid():
		return nil
	case field.Kind() == reflect.Interface:
		return field.Interface()
	}
	return field.Addr().Interface()
}

// awaitFasthttp is for fiber's adaptor.HTTPMiddleware, which runs the app's handlers only
// after we have returned. fasthttp closes a request's values when it has sent the response.
func (h *Hold) awaitFasthttp(request fasthttpRequest) {
	h.returned = true
	closer := &fasthttpCloser{request: request, hold: h.Driver}
	request.SetUserValue(closer, closer)
	// The last resort, for a request that fasthttp drops without closing its values.
	closer.cleanup = runtime.AddCleanup(closer, func(hold *driver.Hold) { go hold.Finish(0) }, h.Driver)
}

type fasthttpCloser struct {
	request fasthttpRequest
	hold    *driver.Hold
	cleanup runtime.Cleanup
}

func (c *fasthttpCloser) Close() error {
	c.cleanup.Stop()
	response, ok := fieldOf(c.request, "Response").(fasthttpResponse)
	if !ok {
		c.hold.Finish(0)
		return nil
	}
	header, ok := fieldOf(response, "Header").(fasthttpHeader)
	allowsOrigin := ok && len(header.Peek(allowOrigin)) > 0
	c.hold.FinishPreflight(response.StatusCode(), allowsOrigin, !ok || header.ContentLength() != 0)
	return nil
}

// fasthttpResponse is a *fasthttp.Response, and fasthttpHeader its header.
type (
	fasthttpResponse interface{ StatusCode() int }
	fasthttpHeader   interface {
		Peek(name string) []byte
		ContentLength() int
	}
)
