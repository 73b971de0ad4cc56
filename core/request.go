package core

import (
	"net/netip"

	"github.com/penstock-go/penstock/core/internal/scalar"
)

// Request is an HTTP request as an adapter shows it to the engine. Its values
// are raw, asked for only when a policy needs them, and borrowed: the engine
// keeps none beyond the request.
type Request interface {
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
	// Identity is called at most once, and only if MountConfig.Identity is set.
	Identity() Identity
}

// Identity is who is calling, as the program's own authentication found. The zero Identity is nobody.
type Identity struct {
	User   string
	Claims map[string]any
}

func (id Identity) isKnown() bool { return id.User != "" || len(id.Claims) > 0 }

// IdentityFromClaims takes the user from .NET's name identifier claim, "sub" or "userId".
// The claims must come from a token that has been verified.
func IdentityFromClaims(claims map[string]any) Identity {
	for _, name := range [...]string{"http://schemas.xmlsoap.org/ws/2005/05/identity/claims/nameidentifier", "nameid", "sub", "userId"} {
		if user := scalar.Text(claims[name]); user != "" {
			return Identity{User: user, Claims: claims}
		}
	}
	return Identity{Claims: claims}
}
