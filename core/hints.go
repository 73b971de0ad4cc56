package core

import (
	"net/http"
	"net/netip"
	"sync/atomic"
)

// hints notices the two mistakes of set-up that put many callers in one budget
// without any error, and logs each once, with its fix.
type hints struct {
	proxyLogged atomic.Bool
	// authSettled is set once a user was seen, the hint was logged, or enough requests were looked at.
	authSettled                atomic.Bool
	authLookedAt, authEvidence atomic.Int64
}

func (e *Engine) hintUntrustedProxy(v *view, peer netip.Addr) {
	header := v.plan.clientIPHeader
	if len(v.Header(header)) == 0 || e.hints.proxyLogged.Swap(true) {
		return
	}
	name := "unix"
	if peer.IsValid() {
		name = peer.String()
	}
	e.log.logger.Warn("penstock: a forwarding header was ignored, as its sender is not a trusted proxy; all callers behind it share one address",
		"header", header, "peer", name, "fix", `if it is your proxy, set trusted_proxies = ["`+name+`"]`)
}

// A request that has credentials and succeeds, though the identity function found
// nobody, suggests that authentication came too late. An Authorization header is
// good evidence; a cookie, which anonymous visitors have too, is poor.
const (
	authProof             = 300
	authorizationEvidence = 100
	cookieEvidence        = 1
	authMostLookedAt      = 10_000
)

// authSuspicion is the evidence that the request will be, if it succeeds.
func (e *Engine) authSuspicion(v *view) int64 {
	switch {
	case v.identity.isKnown() || e.hints.authLookedAt.Add(1) > authMostLookedAt:
		e.hints.authSettled.Store(true)
	case len(v.Header("Authorization")) > 0:
		return authorizationEvidence
	case len(v.Header("Cookie")) > 0:
		return cookieEvidence
	}
	return 0
}

func (e *Engine) hintLateAuth(evidence int64, status int) {
	succeeded := status >= http.StatusOK && status < http.StatusMultipleChoices
	if succeeded && e.hints.authEvidence.Add(evidence) >= authProof && !e.hints.authSettled.Swap(true) {
		e.log.logger.Warn("penstock: requests with credentials succeed, but WithIdentity has never found a user, so users are counted by address",
			"fix", "mount Middleware after authentication, and BeforeAuth ahead of it (the gateway: check its --jwt flags)")
	}
}
