package clientaddr

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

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

// Set is a set of addresses. A look-up takes logarithmic time, so a list of any
// length can be asked on every request. The zero Set is empty.
type Set struct {
	// The spans are in order, and neither overlap nor touch. IPv4 addresses are
	// kept as numbers, which compare several times faster than netip.Addr.
	ipv4 []span[uint32]
	ipv6 []span[netip.Addr]
}

type span[T any] struct{ first, last T }

// NewSet returns the union of the ranges.
func NewSet(ranges []netip.Prefix) Set {
	ranges = slices.Clone(ranges)
	slices.SortFunc(ranges, func(a, b netip.Prefix) int { return a.Addr().Compare(b.Addr()) })
	var merged []span[netip.Addr]
	for _, r := range ranges {
		next := span[netip.Addr]{r.Addr(), lastAddress(r)}
		if len(merged) == 0 {
			merged = append(merged, next)
			continue
		}
		previous := &merged[len(merged)-1]
		switch {
		case previous.last.Less(next.first) && previous.last.Next() != next.first:
			merged = append(merged, next)
		case previous.last.Less(next.last):
			previous.last = next.last
		}
	}
	var set Set
	for _, s := range merged {
		if s.first.Is4() {
			set.ipv4 = append(set.ipv4, span[uint32]{asNumber(s.first), asNumber(s.last)})
		} else {
			set.ipv6 = append(set.ipv6, s)
		}
	}
	return set
}

func lastAddress(r netip.Prefix) netip.Addr {
	octets := r.Addr().AsSlice()
	for bit := r.Bits(); bit < 8*len(octets); bit++ {
		octets[bit/8] |= 0x80 >> (bit % 8)
	}
	last, _ := netip.AddrFromSlice(octets)
	return last
}

func asNumber(ipv4 netip.Addr) uint32 {
	octets := ipv4.As4()
	return binary.BigEndian.Uint32(octets[:])
}

func (s *Set) isEmpty() bool { return len(s.ipv4) == 0 && len(s.ipv6) == 0 }

// Contains reports whether the set has addr.
func (s *Set) Contains(addr netip.Addr) bool {
	if addr.Is4() {
		number := asNumber(addr)
		return s.coversIPv4(span[uint32]{number, number})
	}
	return len(s.ipv6) > 0 && s.coversIPv6(span[netip.Addr]{addr, addr})
}

// Covers reports whether the set has every address of another.
func (s *Set) Covers(other *Set) bool {
	return !slices.ContainsFunc(other.ipv4, func(inner span[uint32]) bool { return !s.coversIPv4(inner) }) &&
		!slices.ContainsFunc(other.ipv6, func(inner span[netip.Addr]) bool { return !s.coversIPv6(inner) })
}

func (s *Set) coversIPv4(inner span[uint32]) bool {
	for spans := s.ipv4; len(spans) > 0; {
		middle := len(spans) / 2
		switch outer := spans[middle]; {
		case inner.first < outer.first:
			spans = spans[:middle]
		case inner.first > outer.last:
			spans = spans[middle+1:]
		default:
			return inner.last <= outer.last
		}
	}
	return false
}

func (s *Set) coversIPv6(inner span[netip.Addr]) bool {
	i, _ := slices.BinarySearchFunc(s.ipv6, inner.last, func(outer span[netip.Addr], last netip.Addr) int {
		return outer.last.Compare(last)
	})
	return i < len(s.ipv6) && !inner.first.Less(s.ipv6[i].first)
}
