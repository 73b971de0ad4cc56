package expr

import (
	"encoding/binary"
	"net/netip"
)

// ComputedSource is what ParseKey calls the source of a text that is no single source's own.
const ComputedSource = "text"

// CutLimiterKey undoes AppendLimiterKey, and reports false for a request's key.
func CutLimiterKey(key []byte) (text string, ok bool) {
	if len(key) == 0 || key[0] != 0xff {
		return "", false
	}
	return string(key[1:]), true
}

// ParseKey describes the bytes of AppendKey or AppendLimiterKey, for when the
// request is gone. Of other bytes it describes as many parts as make sense.
func ParseKey(key []byte, ipv6Prefix int) (parts []KeyPart) {
	if text, ok := CutLimiterKey(key); ok {
		return []KeyPart{{Text: text}}
	}
	for len(key) > 0 && Op(key[0]) < Constant {
		op := Op(key[0])
		first, rest, ok := cutText(key[1:])
		var part KeyPart
		switch op {
		case 0:
			part = KeyPart{ComputedSource, first}
		case IP:
			part = KeyPart{IP.String(), addressText([]byte(first), ipv6Prefix)}
		default:
			part.Source = (&Node{Op: op, Name: first}).String()
			part.Text, rest, ok = cutText(rest)
		}
		if !ok {
			break
		}
		parts, key = append(parts, part), rest
	}
	return parts
}

// cutText undoes appendText.
func cutText(key []byte) (text string, rest []byte, ok bool) {
	length, n := binary.Uvarint(key)
	if n <= 0 || length > uint64(len(key)-n) {
		return "", nil, false
	}
	end := n + int(length)
	return string(key[n:end]), key[end:], true
}

func addressText(bytes []byte, ipv6Prefix int) string {
	addr, ok := netip.AddrFromSlice(bytes)
	switch {
	case !ok:
		return ""
	case addr.Is4():
		return addr.String()
	}
	return netip.PrefixFrom(addr, ipv6Prefix).String()
}
