package fiberkit

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/penstock-go/penstock/adapters/internal/body"
	"github.com/penstock-go/penstock/adapters/internal/socket"
	"github.com/penstock-go/penstock/adapters/kit"
)

// exchange is also the engine's view of its request, a kit.Request.
type exchange[C Context] struct {
	kit.Exchange[C]
	adapter *Adapter[C]
	ctx     *fasthttp.RequestCtx

	// findable says that the exchange is among the request's values, for later mounts.
	findable bool
	// normalizesNames is set once the request's header is known to have its names in canonical form.
	normalizesNames bool
	// lines serves one call at a time.
	lines []string
}

func (x *exchange[C]) Method() string { return x.Context.Method() }

// Host is not fiber's Hostname, which believes any caller's X-Forwarded-Host.
func (x *exchange[C]) Host() string { return x.adapter.String(x.ctx.URI().Host()) }

// Path is not the URI's, in which fasthttp has resolved the dot segments that fiber routes on.
func (x *exchange[C]) Path() (raw, routed string) {
	routed = x.Context.Path()
	if x.adapter.Normalizes {
		// Only the path as it was sent may earn an exemption. Normalizing makes a path shorter.
		if sent := x.ctx.URI().PathOriginal(); len(sent) > len(routed) {
			return x.adapter.String(sent), routed
		}
	}
	return routed, ""
}

func (x *exchange[C]) Query() string { return x.adapter.String(x.ctx.URI().QueryString()) }

func (x *exchange[C]) Peer() (netip.Addr, string) {
	switch peer := x.ctx.RemoteAddr().(type) {
	case *net.TCPAddr:
		addr, _ := netip.AddrFromSlice(peer.IP)
		return addr, ""
	case *net.UnixAddr:
		return netip.Addr{}, ""
	default:
		return netip.Addr{}, peer.String()
	}
}

func (x *exchange[C]) Header(name string) []string {
	header := &x.ctx.Request.Header
	x.lines = x.lines[:0]
	// A server can be set to keep names as they were sent. Then PeekAll finds only
	// one spelling of a name, which shows in that it does not know "host" for Host.
	x.normalizesNames = x.normalizesNames || len(header.Peek("host")) > 0
	if x.normalizesNames {
		for _, line := range header.PeekAll(name) {
			x.lines = append(x.lines, x.adapter.String(line))
		}
	} else {
		x.findInAnyCase(name)
	}
	if len(x.lines) > 1 {
		x.dropTrailers(name)
	}
	return x.lines
}

func (x *exchange[C]) ResponseHeader(name string) []string {
	x.lines = x.lines[:0]
	for _, line := range x.ctx.Response.Header.PeekAll(name) {
		x.lines = append(x.lines, x.adapter.String(line))
	}
	return x.lines
}

func (x *exchange[C]) findInAnyCase(name string) {
	x.ctx.Request.Header.VisitAll(func(key, line []byte) {
		if strings.EqualFold(x.adapter.String(key), name) {
			x.lines = append(x.lines, string(line))
		}
	})
}

// chunked is fasthttp's Content-Length for a chunked body.
const chunked = -1

// dropTrailers takes away the lines that came after a chunked body. They are the
// client's own, and fasthttp puts them after those of a trusted proxy.
func (x *exchange[C]) dropTrailers(name string) {
	header := &x.ctx.Request.Header
	if header.ContentLength() != chunked {
		return
	}
	inHeader := 0
	for line := range strings.Lines(x.adapter.String(header.RawHeaders())) {
		key, _, _ := strings.Cut(line, ":")
		if strings.EqualFold(key, name) {
			inHeader++
		}
	}
	x.lines = x.lines[:min(len(x.lines), max(inHeader, 1))]
}

// Body is not fiber's Body, which decompresses, and reads a stream without bound.
func (x *exchange[C]) Body(limit int64) ([]byte, error) {
	r := &x.ctx.Request
	length := r.Header.ContentLength()
	if err := body.CheckLength(int64(length), limit); err != nil {
		return nil, err
	}
	if !r.IsBodyStream() {
		return r.Body(), nil
	}
	replay, data, err := body.Peek(r.BodyStream(), int64(length), limit, x)
	if !replay.Ended() {
		detachStream(r)
		x.ctx.SetConnectionClose() // or the rest of the body would be taken for the next request
	}
	r.SetBodyStream(replay, length)
	return data, err
}

// Interrupt makes the exchange a body.Sender.
func (x *exchange[C]) Interrupt() {
	_ = x.ctx.Conn().SetReadDeadline(time.Now()) // fails only if the connection is closed already
}

// detachStream makes r forget its body stream, which stays readable. Before
// fasthttp 1.75, every method that drops a stream also recycles it.
func detachStream(r *fasthttp.Request) {
	var withoutStream fasthttp.Request
	r.CopyTo(&withoutStream)
	*r = fasthttp.Request{}
	withoutStream.CopyTo(r)
}

func (x *exchange[C]) Watch() (ctx context.Context, stop func()) {
	return socket.Watch(x.adapter.UserContext(x.Context), x.ctx.Conn())
}
