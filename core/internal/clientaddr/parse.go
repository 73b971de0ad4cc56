// Package clientaddr finds out who is calling, from the socket's peer and the
// word of trusted proxies.
package clientaddr

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"
)

// Parse reads an address with or without port, brackets or zone. IPv4-mapped
// addresses come out as IPv4. Anything else gives the zero Addr.
func Parse(text string) netip.Addr {
	if addr, ok := parseIPv4(text); ok {
		return addr
	}
	return parseIPv6(text)
}

func parseIPv6(text string) netip.Addr {
	if rest, bracketed := strings.CutPrefix(text, "["); bracketed {
		end := strings.LastIndexByte(rest, ']') // a zone may hold one too
		if port := rest[end+1:]; end < 0 || (port != "" && port[0] != ':') {
			return netip.Addr{}
		}
		text = rest[:end]
	}
	if !strings.Contains(text, ":") {
		return netip.Addr{} // spares a unix peer the allocation of an error
	}
	addr, _ := netip.ParseAddr(text)
	return Normalize(addr)
}

// Normalize gives each address one form.
func Normalize(addr netip.Addr) netip.Addr {
	if addr.Is6() {
		return addr.Unmap().WithZone("")
	}
	return addr
}

// parseIPv4 reads "a.b.c.d" or "a.b.c.d:port" in one pass. It runs on nearly
// every request, and does a fraction of the work of netip.ParseAddrPort.
func parseIPv4(text string) (netip.Addr, bool) {
	var bits uint32
	for field, i := 0, uint(0); i < uint(len(text)); field, i = field+1, i+1 {
		value := uint32(text[i] - '0')
		if i++; value > 9 {
			break
		}
		if value != 0 && i < uint(len(text)) && text[i]-'0' <= 9 { // nothing may follow a leading zero
			value = value*10 + uint32(text[i]-'0')
			if i++; i < uint(len(text)) && text[i]-'0' <= 9 {
				if value, i = value*10+uint32(text[i]-'0'), i+1; value > 255 {
					break
				}
			}
		}
		bits = bits<<8 | value
		if field == 3 {
			var octets [4]byte
			binary.BigEndian.PutUint32(octets[:], bits)
			return netip.AddrFrom4(octets), i >= uint(len(text)) || text[i] == ':'
		}
		if i >= uint(len(text)) || text[i] != '.' {
			break
		}
	}
	return netip.Addr{}, false
}

var namedRanges = map[string][]string{
	"loopback": {"127.0.0.0/8", "::1/128"},
	"private":  {"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"},
}

// ParseRanges reads an address, a CIDR range, "private" or "loopback".
func ParseRanges(text string) ([]netip.Prefix, error) {
	text = strings.TrimSpace(text)
	var ranges []netip.Prefix
	for _, named := range namedRanges[strings.ToLower(text)] {
		ranges = append(ranges, netip.MustParsePrefix(named))
	}
	if ranges != nil {
		return ranges, nil
	}
	if addr, err := netip.ParseAddr(text); err == nil {
		addr = Normalize(addr)
		return []netip.Prefix{netip.PrefixFrom(addr, addr.BitLen())}, nil
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return nil, fmt.Errorf(`%q is not an address, a range such as "10.0.0.0/8", "private" or "loopback"`, text)
	}
	if prefix.Addr().Is4In6() && prefix.Bits() >= 96 {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return []netip.Prefix{prefix.Masked()}, nil
}

// IsNearby reports whether a peer is a unix socket's, or has a private or loopback address.
func IsNearby(peer netip.Addr) bool {
	if peer.Is4() { // most addresses are ruled out by their first byte
		if first := peer.As4()[0]; first != 10 && first != 127 && first != 172 && first != 192 {
			return false
		}
	}
	return !peer.IsValid() || peer.IsPrivate() || peer.IsLoopback()
}

// Within reports whether any of the ranges holds addr.
func Within(addr netip.Addr, ranges []netip.Prefix) bool {
	for _, r := range ranges {
		if r.Contains(addr) {
			return true
		}
	}
	return false
}
