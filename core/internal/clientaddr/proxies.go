package clientaddr

import (
	"encoding/binary"
	"math"
	"net/netip"
	"slices"
	"strings"
)

// Proxies is the set of peers whose forwarding header is believed. The zero value trusts nobody.
type Proxies struct {
	// IPv4 ranges are kept as numbers, which is several times quicker to search than Prefix.Contains.
	ipv4 []span
	ipv6 []netip.Prefix
	unix bool
}

type span struct{ first, beyondFirst uint32 }

func asNumber(ipv4 netip.Addr) uint32 {
	octets := ipv4.As4()
	return binary.BigEndian.Uint32(octets[:])
}

// Add trusts what ParseRanges reads, or "unix".
func (p *Proxies) Add(text string) error {
	if strings.EqualFold(strings.TrimSpace(text), "unix") {
		p.unix = true
		return nil
	}
	ranges, err := ParseRanges(text)
	for _, r := range ranges {
		if r.Addr().Is4() {
			p.ipv4 = append(p.ipv4, span{asNumber(r.Addr()), math.MaxUint32 >> r.Bits()})
		} else {
			p.ipv6 = append(p.ipv6, r)
		}
	}
	return err
}

// Trusts reports whether addr is a trusted proxy. The zero Addr is a unix socket's peer.
func (p *Proxies) Trusts(addr netip.Addr) bool {
	if !addr.Is4() {
		return (p.unix && !addr.IsValid()) || Within(addr, p.ipv6)
	}
	for _, s := range p.ipv4 {
		if asNumber(addr)-s.first <= s.beyondFirst {
			return true
		}
	}
	return false
}

// Client walks the lines of a forwarding header that a trusted peer sent. It
// goes from the right, because only what proxies appended can be believed.
// rfc7239 says that the header is Forwarded rather than a list of addresses.
func (p *Proxies) Client(peer netip.Addr, lines []string, rfc7239 bool) netip.Addr {
	client := peer
	for _, line := range slices.Backward(lines) {
		for line != "" {
			var entry string
			if rfc7239 {
				line, entry = cutLast(line, ',')
			} else { // a list of addresses has no quoting
				comma := strings.LastIndexByte(line, ',')
				line, entry = line[:max(comma, 0)], strings.TrimSpace(line[comma+1:])
			}
			if entry == "" {
				continue
			}
			if rfc7239 {
				entry = forwardedFor(entry)
			}
			hop := Parse(entry)
			if !hop.IsValid() {
				return client
			}
			if client = hop; !p.Trusts(hop) {
				return client
			}
		}
	}
	return client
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
