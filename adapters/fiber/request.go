package fiberlimit

import (
	"context"
	"net"
	"net/netip"

	"github.com/gofiber/fiber/v2"
	"github.com/gofiber/fiber/v2/utils"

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
	// PeekAll would miss other spellings of the name, or put a chunked body's
	// trailers, which are the client's own, after the lines of a trusted proxy.
	if header.NormalizingDisabled() || header.ContentLength() == chunked {
		for key, line := range header.All() {
			if utils.EqualFold(utils.UnsafeString(key), name) {
				v.lines = append(v.lines, string(line))
			}
		}
		if len(v.lines) > 0 {
			return v.lines
		}
	}
	for _, line := range header.PeekAll(name) {
		v.lines = append(v.lines, utils.UnsafeString(line))
	}
	return v.lines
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
	r.SetBodyStream(replay, length)
	return data, err
}

func (v *visit) Watch() (context.Context, func()) {
	return socket.Watch(v.Context.UserContext(), v.Context.Context().Conn())
}
