package clientaddr

import "net/netip"

// The ranges of IPv6 addresses that stand for an IPv4 caller.
var (
	nat64      = netip.MustParsePrefix("64:ff9b::/96")   // RFC 6052
	localNAT64 = netip.MustParsePrefix("64:ff9b:1::/48") // RFC 8215
	sixToFour  = netip.MustParsePrefix("2002::/16")      // RFC 3056
	teredo     = netip.MustParsePrefix("2001::/32")      // RFC 4380
)

// Counted returns the addresses that share a budget with an IPv6 address. That is
// its prefix of the given length, or the one IPv4 address that a translator or a tunnel put inside it.
//
// Only counting looks inside. For trust and for in_cidr the address stays as it is,
// or a tunnel could pass for a private network.
func Counted(ipv6 netip.Addr, prefixLength int) netip.Prefix {
	b := ipv6.As16()
	var ipv4 [4]byte
	switch {
	case nat64.Contains(ipv6):
		ipv4 = [4]byte(b[12:])
	case localNAT64.Contains(ipv6):
		// The operator chooses where the IPv4 address stands. Every place but the end leaves
		// three zero bytes, and then the whole address still tells the callers apart.
		if [3]byte(b[13:]) == [3]byte{} {
			return netip.PrefixFrom(ipv6, 128)
		}
		ipv4 = [4]byte(b[12:])
	case sixToFour.Contains(ipv6):
		ipv4 = [4]byte(b[2:6])
	case teredo.Contains(ipv6):
		ipv4 = [4]byte{^b[12], ^b[13], ^b[14], ^b[15]}
	default:
		return netip.PrefixFrom(ipv6, prefixLength).Masked()
	}
	return netip.PrefixFrom(netip.AddrFrom4(ipv4), 32)
}
