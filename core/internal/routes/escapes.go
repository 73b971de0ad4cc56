package routes

import "strings"

// Unescape decodes the valid escapes and keeps the others as they are, which
// url.PathUnescape will not do.
func Unescape(text string) string {
	first := strings.IndexByte(text, '%')
	if first < 0 {
		return text
	}
	var decoded strings.Builder
	decoded.Grow(len(text))
	decoded.WriteString(text[:first])
	for i := first; i < len(text); {
		c, width := decodeByte(text, i)
		decoded.WriteByte(c)
		i += width
	}
	return decoded.String()
}

// HasValidEscapes reports whether each percent sign is followed by two hexadecimal digits.
func HasValidEscapes(text string) bool {
	for {
		i := strings.IndexByte(text, '%')
		if i < 0 {
			return true
		}
		_, width := decodeByte(text, i)
		if width == 1 {
			return false
		}
		text = text[i+width:]
	}
}

// decodeByte returns the byte that is spelt at i. Its width is 3 for a valid escape, and otherwise 1.
func decodeByte(text string, i int) (c byte, width int) {
	if text[i] == '%' && i+2 < len(text) {
		if high, low := hexValue(text[i+1]), hexValue(text[i+2]); high|low < 16 {
			return high<<4 | low, 3
		}
	}
	return text[i], 1
}

// hexValue is 16 for what is no hexadecimal digit.
func hexValue(c byte) byte {
	switch {
	case c-'0' <= 9:
		return c - '0'
	case (c|0x20)-'a' < 6:
		return (c | 0x20) - 'a' + 10
	}
	return 16
}
