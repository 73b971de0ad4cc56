package core

import (
	"net/netip"

	"github.com/penstock-go/penstock/core/internal/clientaddr"
)

// Client finds the client's address as the policies do, for a proxy or a log that
// must agree with them. peer is the socket's, as in http.Request.RemoteAddr, and
// header returns every line of a header. The address is zero for a unix socket.
func (e *Engine) Client(peer string, header func(name string) []string) (client netip.Addr, peerTrusted bool) {
	p, addr := e.plan.Load(), clientaddr.Parse(peer)
	if !p.proxies.Trusts(addr) {
		return addr, false
	}
	return p.forwardedClient(addr, header(p.clientIPHeader)), true
}

func (p *plan) forwardedClient(trustedPeer netip.Addr, lines []string) netip.Addr {
	return p.proxies.Client(trustedPeer, lines, p.clientIPHeader == "Forwarded")
}
