// Package request reads an HTTP request and turns it into charges.
//
// A [Reader] first matches the request against the plan's routes, and then makes
// a charge for each policy that applies. values.go has what expressions can read.
package request

import "net/netip"

// Source is an HTTP request as an adapter shows it. Its values are raw, asked for
// only when a policy needs them, and borrowed: the engine keeps none beyond the request.
type Source interface {
	Method() string
	// Host may have a port.
	Host() string
	// Path returns the path as it was sent, still escaped and with no query.
	// routed is normally "", or one more reading that limits apply to: the path before
	// a prefix was stripped, or with the slashes escaped that a router's parameter swallowed.
	Path() (raw, routed string)
	// Query is the raw query, without "?".
	Query() string
	// Peer returns the socket's peer: as addr if that is at hand, or else as
	// text such as "192.0.2.1:4711". What is no address counts as a unix socket.
	Peer() (addr netip.Addr, text string)
	// Header returns every line of a header, whose name is in canonical form.
	// The slice need stay valid only until the next call.
	Header(name string) []string
	// Body returns the body as it was sent, and leaves all of it for the handler.
	// Of a body longer than limit it need return only more than limit bytes.
	Body(limit int64) ([]byte, error)
	// Identity is called at most once for each mount, and only if the mount says that it has one.
	Identity() Identity
}

// Identity is who is calling. The zero Identity is nobody.
type Identity struct {
	User   string
	Claims map[string]any
}

func isKnown(id *Identity) bool { return id.User != "" || len(id.Claims) > 0 }
