package fiberlimit

import (
	"context"
	"net"
	"net/netip"

	"github.com/gofiber/fiber/v2"
	"github.com/gofiber/fiber/v2/utils"
	"github.com/valyala/fasthttp"

	"github.com/penstock-go/penstock/adapters/internal/body"
	"github.com/penstock-go/penstock/adapters/internal/gate"
	"github.com/penstock-go/penstock/adapters/internal/socket"
)

// visit shows a request to the engine. Its strings lie in fasthttp's buffers,
// which is safe as the engine keeps none beyond the request.
type visit struct {
	gate.Visit[*fiber.Ctx]
	lines []string
}

func (v *visit) Method() string { return v.Context.Method() }

// Host is not c.Hostname, which believes any caller's X-Forwarded-Host.
func (v *visit) Host() string { return utils.UnsafeString(v.Context.Request().URI().Host()) }

// Path is not the URI's, in which fasthttp has resolved the dot segments that fiber routes on.
func (v *visit) Path() (raw, routed string) { return v.Context.Path(), "" }

func (v *visit) Query() string { return utils.UnsafeString(v.Context.Request().URI().QueryString()) }

func (v *visit) Peer() (netip.Addr, string) {
	switch peer := v.Context.Context().RemoteAddr().(type) {
	case *net.TCPAddr:
		addr, _ := netip.AddrFromSlice(peer.IP)
		return addr, ""
	case *net.UnixAddr:
		return netip.Addr{}, ""
	default:
		return netip.Addr{}, peer.String()
	}
}

// chunked is fasthttp's Content-Length for a chunked body.
const chunked = -1

func (v *visit) Header(name string) []string {
	v.lines = v.lines[:0]
	header := &v.Context.Request().Header
	if v.Context.App().Server().DisableHeaderNamesNormalizing {
		// PeekAll would miss other spellings of the name.
		header.VisitAll(func(key, line []byte) {
			if utils.EqualFold(utils.UnsafeString(key), name) {
				v.lines = append(v.lines, string(line))
			}
		})
	} else {
		for _, line := range header.PeekAll(name) {
			v.lines = append(v.lines, utils.UnsafeString(line))
		}
	}
	if header.ContentLength() == chunked {
		return withoutTrailers(v.lines, header, name)
	}
	return v.lines
}

// withoutTrailers drops the lines that came after a chunked body. They are the
// client's own, and fasthttp puts them after the lines of a trusted proxy.
func withoutTrailers(lines []string, header *fasthttp.RequestHeader, name string) []string {
	sent := 0
	header.VisitAllInOrder(func(key, _ []byte) { // reads the header as it came, without trailers
		if utils.EqualFold(utils.UnsafeString(key), name) {
			sent++
		}
	})
	if sent == 0 {
		return lines // a middleware may have set them
	}
	return lines[:min(sent, len(lines))]
}

// Body is not c.Body, which decompresses, and reads a stream without bound.
func (v *visit) Body(limit int64) ([]byte, error) {
	r := v.Context.Request()
	length := r.Header.ContentLength()
	if err := body.CheckLength(int64(length), limit); err != nil {
		return nil, err
	}
	if !r.IsBodyStream() {
		return r.Body(), nil
	}
	replay, data, err := body.Peek(r.BodyStream(), int64(length), limit)
	if !replay.Ended() {
		detachStream(r)
	}
	r.SetBodyStream(replay, length)
	return data, err
}

// detachStream makes r forget its body stream, which stays readable. Before
// fasthttp 1.75, every method that drops a stream also recycles it.
func detachStream(r *fasthttp.Request) {
	var withoutStream fasthttp.Request
	r.CopyTo(&withoutStream)
	*r = fasthttp.Request{}
	withoutStream.CopyTo(r)
}

func (v *visit) Watch() (context.Context, func()) {
	return socket.Watch(v.Context.UserContext(), v.Context.Context().Conn())
}
