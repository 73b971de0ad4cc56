package clientaddr

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
)

// Proxies says whose word on the client's address is believed. The zero value trusts nobody.
type Proxies struct {
	// Addresses are those of the trusted proxies, and Unix trusts the peer of a unix socket.
	Addresses Set
	Unix      bool
	// Hops trusts that many proxies whatever their addresses, the peer included.
	// If some proxies are listed too, the peer has to be one of those.
	Hops int
}

// IsEmpty reports whether no peer at all is trusted.
func (p *Proxies) IsEmpty() bool { return p.Hops == 0 && !p.Unix && p.Addresses.isEmpty() }

// The addresses that callers on the internet can have.
var (
	allIPv4    = NewSet([]netip.Prefix{netip.MustParsePrefix("0.0.0.0/0")})
	globalIPv6 = NewSet([]netip.Prefix{netip.MustParsePrefix("2000::/3")})
)

// HasEveryCaller reports whether the set has all of the IPv4 or of the IPv6 internet.
func (s *Set) HasEveryCaller() bool { return s.Covers(&allIPv4) || s.Covers(&globalIPv6) }

// Trusts reports whether a socket's peer is a trusted proxy. The zero Addr is a unix socket's.
func (p *Proxies) Trusts(peer netip.Addr) bool {
	if p.Hops > 0 && !p.Unix && p.Addresses.isEmpty() {
		return true
	}
	return p.Addresses.Contains(peer) || (p.Unix && !peer.IsValid())
}

// Client walks the lines of a forwarding header that a trusted peer sent. It
// goes from the right, because only what proxies appended can be believed.
// rfc7239 says that the header is Forwarded rather than a list of addresses.
//
// An entry that is no address ends the walk, and is returned as unreadable. The
// client is then the proxy that wrote it.
func (p *Proxies) Client(peer netip.Addr, lines []string, rfc7239 bool) (client netip.Addr, unreadable string) {
	client = peer
	passed := 0
	for _, line := range slices.Backward(lines) {
		for line != "" {
			var entry, address string
			if rfc7239 {
				line, entry = cutLast(line, ',')
				address = forwardedFor(entry)
			} else { // a list of addresses has no quoting
				comma := strings.LastIndexByte(line, ',')
				line, entry = line[:max(comma, 0)], strings.TrimSpace(line[comma+1:])
				address = entry
			}
			if entry == "" {
				continue
			}
			passed++
			isCountedProxy := passed < p.Hops
			hop := Parse(address)
			switch {
			case hop.IsValid():
				client = hop
			case !isCountedProxy: // nginx writes "unix:" for a proxy on a socket, which a count can pass over
				return client, cmp.Or(address, entry)
			}
			if !isCountedProxy && !p.Addresses.Contains(hop) {
				return client, ""
			}
		}
	}
	return client, ""
}

// cutLast cuts at the last separator outside quotes. Reading backwards, a
// quote that a caller left open cannot swallow what a proxy added.
func cutLast(text string, separator byte) (before, last string) {
	quoted := false
	for i := len(text) - 1; i >= 0; i-- {
		switch c := text[i]; {
		case c == '"' && (!quoted || i == 0 || text[i-1] != '\\'):
			quoted = !quoted
		case c == separator && !quoted:
			return text[:i], strings.TrimSpace(text[i+1:])
		}
	}
	return "", strings.TrimSpace(text)
}

func forwardedFor(element string) string {
	for element != "" {
		var pair string
		element, pair = cutLast(element, ';')
		if name, value, _ := strings.Cut(pair, "="); strings.EqualFold(name, "for") {
			return strings.Trim(value, `"`)
		}
	}
	return ""
}
