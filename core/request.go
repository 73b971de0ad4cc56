package core

import (
	"net/http"
	"time"

	"github.com/penstock-go/penstock/core/internal/request"
)

// Request is an HTTP request as an adapter shows it to the engine. Its values
// are raw, asked for only when a policy needs them, and borrowed: they are valid
// only as long as the request is. It is an interface with these methods:
//
//	Method() string
//	Host() string                         // may have a port
//	Path() (raw, routed string)           // as it was sent, still escaped; routed is normally ""
//	Query() string                        // raw, without "?"
//	Peer() (addr netip.Addr, text string) // the socket's peer, in either form
//	Header(name string) []string          // every line; the name is in canonical form
//	Body(limit int64) ([]byte, error)     // leaves the whole body for the handler
//	Identity() Identity
type Request = request.Source

// Identity is who is calling, as the program's own authentication found. The
// zero Identity is nobody. Policies read its two fields as user and claim("..."):
//
//	core.Identity{User: "ann", Claims: map[string]any{"plan": "pro"}}
type Identity = request.Identity

// IdentityFromClaims takes the user from .NET's name identifier claim, "sub" or "userId".
// The claims must come from a token that has been verified.
func IdentityFromClaims(claims map[string]any) Identity {
	// A claim that cannot be read is reported when a policy asks for the user.
	user, _, _ := request.UserOf(claims)
	return Identity{User: user, Claims: claims}
}

// Rejection is the response to a refused request. Hooks may change Status,
// Header and Body; the other fields say what happened. It is valid only during the call.
type Rejection struct {
	Status int
	Header http.Header
	Body   []byte

	// Policy is the one that refused with the longest wait, for Reason. Policies are all that refused.
	Policy   string
	Reason   Reason
	Policies []string
	// RetryAfter is 0 if the request can never fit.
	RetryAfter time.Duration
	Request    Request
}

// Reason is why a policy refused.
type Reason string

const (
	// LimitReached means that too few permits are left.
	LimitReached Reason = "limit_reached"
	// NeverFits means that the cost is over the whole limit, so waiting will not help.
	NeverFits Reason = "never_fits"
	// Banned means that the key is banned or blocked.
	Banned Reason = "banned"
	// QueueFull means that the queue had no room, or needed this request's.
	QueueFull Reason = "queue_full"
	// QueueTimeout means that the wait was, or would have been, too long.
	QueueTimeout Reason = "queue_timeout"
	// Closed means that the request would have had to wait, and the engine is closed.
	Closed Reason = "closed"
	// Overloaded means that an adaptive policy has no room, nor has its queue.
	Overloaded Reason = "overloaded"
)
