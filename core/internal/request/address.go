package request

import (
	"net/netip"

	"github.com/penstock-go/penstock/core/internal/clientaddr"
	"github.com/penstock-go/penstock/core/internal/plan"
)

// Addr is the client's address, or the zero Addr for a unix socket.
func (r *Reader) Addr() netip.Addr {
	if !r.hasAddr {
		r.SetAddr(r.mount.ClientAddr(r.plan, r.Source))
	}
	return r.addr
}

// SetAddr takes the result of ClientAddr, so that Addr need not find it again.
func (r *Reader) SetAddr(client netip.Addr) { r.addr, r.hasAddr = client, true }

// ClientAddr is the address of a request's client, or the zero Addr for a unix socket.
func (m *Mount) ClientAddr(p *plan.Plan, source Source) netip.Addr {
	peer, text := source.Peer()
	if peer.IsValid() {
		peer = clientaddr.Normalize(peer)
	} else {
		peer = clientaddr.Parse(text)
	}
	if !p.Proxies.IsEmpty() && p.Proxies.Trusts(peer) {
		client, unreadable := ForwardedClient(p, peer, source.Header(p.ClientIPHeader))
		if unreadable != "" {
			m.Hints.unreadableEntry(m.Decider.Log, p.ClientIPHeader, client, unreadable)
		}
		return client
	}
	if clientaddr.MayBeNearby(peer) && clientaddr.IsNearby(peer) {
		m.Hints.untrustedPeer(source, p.ClientIPHeader, peer)
	}
	return peer
}

// ForwardedClient is the client's address according to the lines of the forwarding header that
// a trusted peer sent. If an entry that is no address ended the search, it is returned too.
func ForwardedClient(p *plan.Plan, trustedPeer netip.Addr, lines []string) (client netip.Addr, unreadable string) {
	return p.Proxies.Client(trustedPeer, lines, p.ClientIPHeader == "Forwarded")
}
