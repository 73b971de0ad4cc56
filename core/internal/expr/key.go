package expr

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/penstock-go/penstock/core/internal/clientaddr"
)

// AppendKey appends the bytes that tell this request's budget from every other.
// Each part says where it came from and how long it is, so no text can pass for
// an address, a user or two other parts. A store hashes these bytes: they are
// part of its format.
func (n *Node) AppendKey(key []byte, env Env, ipv6Prefix int) []byte {
	switch n.Op {
	case Everyone:
		return key
	case Items:
		for _, part := range n.Args {
			key = part.AppendKey(key, env, ipv6Prefix)
		}
		return key
	}
	text, origin := n.trace(env)
	if text == "" {
		return AppendAddress(key, env.Addr(), ipv6Prefix)
	}
	if origin.Op == Constant {
		return appendText(append(key, 0), text)
	}
	return appendText(appendText(append(key, byte(origin.Op)), origin.Name), text)
}

// AppendAddress appends the key part for a client address.
func AppendAddress(key []byte, addr netip.Addr, ipv6Prefix int) []byte {
	if addr.Is6() {
		addr = clientaddr.Counted(addr, ipv6Prefix).Addr()
	}
	switch {
	case addr.Is4():
		b := addr.As4()
		return append(key, byte(IP), 4, b[0], b[1], b[2], b[3])
	case addr.Is6():
		b := addr.As16()
		return append(append(key, byte(IP), 16), b[:]...)
	}
	return append(key, byte(IP), 0)
}

// IPv4Of reports whether a key is an IPv4 address and nothing else, and returns that.
func IPv4Of(key []byte) (octets [4]byte, ok bool) {
	if len(key) != 2+len(octets) || key[0] != byte(IP) || key[1] != 4 {
		return octets, false
	}
	return [4]byte(key[2:]), true
}

// AppendLimiterKey appends a key that a program chose, apart from every request's.
func AppendLimiterKey(key []byte, text string) []byte {
	key = slices.Grow(key, 1+len(text))
	return append(append(key, 0xff), text...)
}

// AppendPreflightMark turns a request's key into that of its budget for CORS preflights.
func AppendPreflightMark(key []byte) []byte { return append(key, 0xfd) }

func appendText(key []byte, text string) []byte {
	return append(binary.AppendUvarint(key, uint64(len(text))), text...)
}

// Parts returns the items of a key that is a list, nothing for Everyone, and otherwise the key itself.
func (n *Node) Parts() []*Node {
	switch n.Op {
	case Everyone:
		return nil
	case Items:
		return n.Args
	}
	return []*Node{n}
}

// KeyPart is one part of a key, as a person would read it.
type KeyPart struct{ Source, Text string }

// KeyParts describes what AppendKey appends.
func (n *Node) KeyParts(env Env, ipv6Prefix int) []KeyPart {
	var parts []KeyPart
	switch n.Op {
	case Everyone:
		return nil
	case Items:
		for _, part := range n.Args {
			parts = append(parts, part.KeyParts(env, ipv6Prefix)...)
		}
		return parts
	}
	if text, origin := n.trace(env); text != "" {
		if origin == computed {
			origin = n
		}
		return []KeyPart{{origin.String(), text}}
	}
	part := KeyPart{Source: IP.String()}
	if addr := env.Addr(); addr.Is6() {
		counted := clientaddr.Counted(addr, ipv6Prefix)
		part.Text = counted.String()
		if counted.Addr().Is4() {
			part.Text = counted.Addr().String()
		}
	} else if addr.Is4() {
		part.Text = addr.String()
	}
	return []KeyPart{part}
}
