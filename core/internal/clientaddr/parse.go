// Package clientaddr finds out who is calling, from the socket's peer and the
// word of trusted proxies.
package clientaddr

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"strings"
)

// Parse reads an address with or without port, brackets or zone. IPv4-mapped
// addresses come out as IPv4. Anything else gives the zero Addr.
func Parse(text string) netip.Addr {
	// Nearly every request has "a.b.c.d:port". This reads it in one pass, with a fraction of the work of netip.ParseAddrPort.
	var bits uint32
	end := uint(len(text)) // unsigned, so that the compiler drops the bounds checks
	for field, i := 0, uint(0); i < end && isDigit(text[i]); field, i = field+1, i+1 {
		value := uint32(text[i] - '0')
		i++
		if value != 0 && i < end && isDigit(text[i]) { // nothing may follow a leading zero
			value = value*10 + uint32(text[i]-'0')
			i++
			if i < end && isDigit(text[i]) {
				value = value*10 + uint32(text[i]-'0')
				i++
				if value > 255 {
					break
				}
			}
		}
		bits = bits<<8 | value
		if field == 3 && (i >= end || text[i] == ':') {
			var octets [4]byte
			binary.BigEndian.PutUint32(octets[:], bits)
			return netip.AddrFrom4(octets)
		}
		if field == 3 || i >= end || text[i] != '.' {
			break
		}
	}
	return parseIPv6(text)
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func parseIPv6(text string) netip.Addr {
	rest, bracketed := strings.CutPrefix(text, "[")
	if bracketed {
		end := strings.LastIndexByte(rest, ']') // a zone may hold one too
		if port := rest[end+1:]; end < 0 || (port != "" && port[0] != ':') {
			return netip.Addr{}
		}
		text = rest[:end]
	}
	colon := strings.LastIndexByte(text, ':')
	if colon < 0 {
		return netip.Addr{} // spares a unix peer the allocation of an error
	}
	addr, err := netip.ParseAddr(text)
	// CloudFront and others add a port without brackets. The last group can be
	// told for a port only if the text is no address with it.
	if err != nil && !bracketed && isPort(text[colon+1:]) {
		addr, _ = netip.ParseAddr(text[:colon])
	}
	return Normalize(addr)
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

// Normalize gives each address one form.
func Normalize(addr netip.Addr) netip.Addr {
	if addr.Is6() {
		return addr.Unmap().WithZone("")
	}
	return addr
}

// IsNearby reports whether a peer is a unix socket's, or has a private or loopback address.
func IsNearby(peer netip.Addr) bool { return !peer.IsValid() || peer.IsPrivate() || peer.IsLoopback() }

// nearbyFirstBytes are those of the private and loopback ranges of IPv4.
var nearbyFirstBytes = [256]bool{10: true, 127: true, 172: true, 192: true}

// MayBeNearby is false for most IPv4 addresses, and takes no call. For those, so is IsNearby.
func MayBeNearby(peer netip.Addr) bool { return !peer.Is4() || nearbyFirstBytes[peer.As16()[12]] }
