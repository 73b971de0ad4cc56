package request

import (
	"log/slog"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/penstock-go/penstock/core/internal/quietlog"
)

// Hints notices the mistakes of set-up that would put many callers in one budget,
// and logs each with its fix, once or now and then. It only looks at requests.
// A nil Hints notices nothing.
type Hints struct {
	Logger *slog.Logger

	proxyLogged atomic.Bool
	// authSettled is set once a user was seen, the hint was logged, or enough requests were looked at.
	authSettled                atomic.Bool
	authLookedAt, authEvidence atomic.Int64
}

// untrustedPeer is told of a peer on the local network that is no trusted proxy.
func (h *Hints) untrustedPeer(r Source, header string, peer netip.Addr) {
	if h == nil || h.proxyLogged.Load() || len(r.Header(header)) == 0 {
		return
	}
	if h.proxyLogged.Swap(true) {
		return
	}
	name := addressText(peer)
	h.Logger.Warn("penstock: a forwarding header was ignored, as its sender is not a trusted proxy; all callers behind it share one address",
		"header", header, "peer", name, "fix", `if it is your proxy, set trusted_proxies = ["`+name+`"]`)
}

// longestLoggedEntry keeps a long header out of the log.
const longestLoggedEntry = 100

// unreadableEntry is told of an entry in the forwarding header that a trusted proxy wrote, and that is no address.
func (h *Hints) unreadableEntry(log *quietlog.Log, header string, proxy netip.Addr, entry string) {
	if h == nil {
		return
	}
	entry = strings.Clone(entry[:min(len(entry), longestLoggedEntry)])
	log.Warn("", "penstock: a trusted proxy forwarded an entry that is no address, so the caller is counted as that proxy",
		"header", header, "entry", entry, "proxy", addressText(proxy),
		"fix", "have the proxy append its peer's address, and check client_ip_header, trusted_proxies and trusted_hops")
}

// unreadableClaim is told of a claim that a policy reads, and that has no text.
func (h *Hints) unreadableClaim(r *Reader, name string, err error) {
	if h == nil {
		return
	}
	r.mount.Decider.Log.Error("", "penstock: the claim "+strconv.Quote(name)+" cannot be read, so requests that have it are answered with 500",
		"claim", name, "error", err, "fix", "have the identity give it as a string, a number or a boolean")
}

func addressText(addr netip.Addr) string {
	if !addr.IsValid() {
		return "unix"
	}
	return addr.String()
}

// Requests that have credentials, while the identity function has never found
// anybody, suggest that authentication comes too late. An Authorization header
// is good evidence. A cookie is poor, as anonymous visitors have them too.
const (
	authProof             = 300
	authorizationEvidence = 100
	cookieEvidence        = 1
	authMostLookedAt      = 10_000
)

// identified is told each time that the identity function has been asked.
func (h *Hints) identified(r *Reader) {
	if h == nil || h.authSettled.Load() {
		return
	}
	lookedAt := h.authLookedAt.Add(1)
	if isKnown(&r.identity) || lookedAt > authMostLookedAt {
		h.authSettled.Store(true)
		return
	}
	evidence := h.authEvidence.Add(credentials(r))
	if evidence >= authProof && h.authSettled.CompareAndSwap(false, true) {
		h.Logger.Warn("penstock: requests have credentials, but WithIdentity has never found a user, so users are counted by address",
			"fix", "unless those credentials are bad, mount Middleware after authentication, and BeforeAuth ahead of it (the gateway: check its --jwt flags)")
	}
}

func credentials(r *Reader) (evidence int64) {
	switch {
	case len(r.Header("Authorization")) > 0:
		return authorizationEvidence
	case len(r.Header("Cookie")) > 0:
		return cookieEvidence
	}
	return 0
}
