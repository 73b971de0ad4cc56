package fiberkit

import (
	"io"
	"net/http"

	"github.com/valyala/fasthttp"

	"github.com/penstock-go/penstock/core/driver"
)

// isBridged reports whether a request has come from something other than fasthttp's server, such
// as fiber's adaptor.FiberApp. Then nothing closes the request's values when the response ends.
func isBridged(ctx *fasthttp.RequestCtx) bool { return ctx.ConnRequestNum() == 0 }

// finishBridged is for a bridged request whose response is a stream, or is left to an error
// handler. What a bridge does close is the body's stream, so the hold is tied to that.
func finishBridged(response *fasthttp.Response, hold *driver.Hold, failed bool) {
	body := &heldBody{source: response.BodyStream(), response: response, hold: hold, failed: failed}
	switch {
	case body.source != nil:
		length := response.Header.ContentLength()
		detachResponseStream(response)
		response.SetBodyStream(body, length)
	case len(response.Body()) == 0:
		// An error handler sets its status and then its body, which closes this empty stream.
		body.source = http.NoBody
		response.SetBodyStream(body, chunked)
		response.Header.Del(fasthttp.HeaderTransferEncoding)
	default:
		body.finish()
	}
}

// detachResponseStream makes r forget its body stream, which every method of r would close.
func detachResponseStream(r *fasthttp.Response) {
	var withoutStream fasthttp.Response
	r.CopyTo(&withoutStream)
	*r = fasthttp.Response{}
	withoutStream.CopyTo(r)
}

// heldBody is a response's body that finishes a hold when it ends.
type heldBody struct {
	source   io.Reader
	response *fasthttp.Response
	hold     *driver.Hold
	// failed says that the handler has returned an error.
	failed bool
}

func (b *heldBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	if err != nil {
		b.finish()
	}
	return n, err
}

func (b *heldBody) Close() error {
	defer b.finish()
	if closer, ok := b.source.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

func (b *heldBody) finish() {
	status := b.response.StatusCode()
	if b.failed && status == fasthttp.StatusOK {
		status = 0 // the error handler has not set its status yet
	}
	b.hold.Finish(status)
}
