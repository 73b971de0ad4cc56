package httpkit

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"time"

	"github.com/penstock-go/penstock/adapters/internal/body"
)

// view has the methods of a [kit.Request] that need nothing but net/http's own values.
type view struct {
	request *http.Request // as the latest mount got it
	writer  http.ResponseWriter
	// routed is Exchanges.Routed of the request, or nil.
	routed func() string
}

// Method implements [kit.Request].
func (v *view) Method() string { return v.request.Method }

// Host implements [kit.Request].
func (v *view) Host() string { return v.request.Host }

// Query implements [kit.Request].
func (v *view) Query() string { return v.request.URL.RawQuery }

// Peer implements [kit.Request].
func (v *view) Peer() (netip.Addr, string) { return netip.Addr{}, v.request.RemoteAddr }

// Header implements [kit.Request].
func (v *view) Header(name string) []string {
	if name == "Host" { // net/http takes it out of the map
		return []string{v.request.Host}
	}
	return v.request.Header[name]
}

// ResponseHeader implements [driver.ResponseViewer].
func (v *view) ResponseHeader(name string) []string { return v.writer.Header()[name] }

// Body implements [kit.Request].
func (x *Exchange[C]) Body(limit int64) ([]byte, error) {
	if x.owner.KeptBody != nil {
		if kept := x.owner.KeptBody(x.Context); kept != nil {
			return kept, nil
		}
	}
	r := x.request
	if err := body.CheckLength(r.ContentLength, limit); err != nil {
		return nil, err
	}
	if form := parsedMultipart(r); form != nil {
		return form, nil
	}
	source := r.Body
	if source == nil || source == http.NoBody {
		if r.ContentLength == 0 {
			return nil, nil
		}
		source = http.NoBody
	}
	if mount := x.Mount(); x.peekerOf != mount {
		x.peeker, x.peekerOf = new(body.Peeker), mount
	}
	replay, data, err := x.peeker.PeekResumably(source, r.ContentLength, limit, sender[C]{x})
	r.Body = replay
	if err == nil {
		return data, nil
	}
	if errors.Is(err, body.ErrConsumed) && len(data) > 0 && len(r.Header["Content-Length"]) == 0 {
		return data, nil // a middleware that replaces the body drops the header, but often leaves the field
	}
	gone := errors.Is(err, body.ErrConsumed) || errors.Is(err, http.ErrBodyReadAfterClose)
	if gone && len(data) == 0 && len(r.PostForm) > 0 {
		return []byte(r.PostForm.Encode()), nil // ParseForm has read it, and the handler will look there
	}
	return data, err
}

// sender is a body.Sender.
type sender[C any] struct{ *Exchange[C] }

func (s sender[C]) Interrupt() {
	// Behind a writer that hides the server's, the read goes on until the client sends more or leaves.
	_ = s.interruptRead()
}

func (v *view) interruptRead() error {
	return http.NewResponseController(v.writer).SetReadDeadline(time.Now())
}

// Watch implements [kit.Request]. Over HTTP/1, net/http notices that a client has
// left only once the body has been read, so the body is read in the background.
func (x *Exchange[C]) Watch() (ctx context.Context, stop func()) {
	r := x.request
	replay, peeked := r.Body.(*body.Replay)
	allRead := r.Body == nil || r.Body == http.NoBody || (peeked && replay.Ended())
	if r.ProtoMajor != 1 || allRead {
		return r.Context(), func() {}
	}
	ahead := body.ReadAhead(r.Body, x.ClientAddr())
	r.Body = ahead
	return r.Context(), ahead.Stop
}
