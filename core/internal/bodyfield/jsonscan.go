package bodyfield

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// The functions here accept exactly the JSON that encoding/json does. Each takes the
// position at which something starts, and returns the position after it, or malformed.

const (
	malformed = -1
	// maxDepth is that of encoding/json.
	maxDepth = 10_000
)

// byteAt is 0 at the end of the text and at malformed, which no rule accepts.
func byteAt(text []byte, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

// nextToken skips white space. It returns where the next token starts, and its first byte.
func nextToken(text []byte, i int) (int, byte) {
	for ; uint(i) < uint(len(text)); i++ {
		if c := text[i]; c > ' ' || (c != ' ' && c != '\n' && c != '\t' && c != '\r') {
			return i, c
		}
	}
	return i, 0
}

// skipValue starts at a value's first byte. depth counts the arrays and objects around it.
func skipValue(text []byte, i, depth int) int {
	switch byteAt(text, i) {
	case '"':
		return skipString(text, i)
	case '{':
		end, _ := skipObject(text, i, depth)
		return end
	case '[':
		end, _ := skipArray(text, i, depth)
		return end
	case 't':
		return skipWord(text, i, "true")
	case 'f':
		return skipWord(text, i, "false")
	case 'n':
		return skipWord(text, i, "null")
	}
	return skipNumber(text, i)
}

func skipObject(text []byte, i, depth int) (end, members int) {
	if depth >= maxDepth {
		return malformed, 0
	}
	i, c := nextToken(text, i+1)
	if c == '}' {
		return i + 1, 0
	}
	for c == '"' {
		members++
		i, c = nextToken(text, skipString(text, i))
		if c != ':' {
			break
		}
		i, _ = nextToken(text, i+1)
		i, c = nextToken(text, skipValue(text, i, depth+1))
		if c == '}' {
			return i + 1, members
		}
		if c != ',' {
			break
		}
		i, c = nextToken(text, i+1)
	}
	return malformed, 0
}

func skipArray(text []byte, i, depth int) (end, items int) {
	if depth >= maxDepth {
		return malformed, 0
	}
	i, c := nextToken(text, i+1)
	if c == ']' {
		return i + 1, 0
	}
	for {
		items++
		i, c = nextToken(text, skipValue(text, i, depth+1))
		if c == ']' {
			return i + 1, items
		}
		if c != ',' {
			return malformed, 0
		}
		i, _ = nextToken(text, i+1)
	}
}

func skipWord(text []byte, i int, word string) int {
	if end := i + len(word); end <= len(text) && string(text[i:end]) == word {
		return end
	}
	return malformed
}

func skipNumber(text []byte, i int) int {
	if byteAt(text, i) == '-' {
		i++
	}
	if byteAt(text, i) == '0' {
		i++
	} else {
		i = skipDigits(text, i)
	}
	if byteAt(text, i) == '.' {
		i = skipDigits(text, i+1)
	}
	if byteAt(text, i)|0x20 != 'e' {
		return i
	}
	if sign := byteAt(text, i+1); sign == '+' || sign == '-' {
		i++
	}
	return skipDigits(text, i+1)
}

// skipDigits needs at least one.
func skipDigits(text []byte, start int) int {
	i := start
	for uint(i) < uint(len(text)) && text[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return malformed
	}
	return i
}

// Strings are read eight bytes at a time. Subtracting from each byte of a word sets
// the top bit of those that were too small, and the lowest such bit is always right.
const (
	eachByte = 0x0101010101010101
	topBits  = 0x80 * eachByte
)

// specialBytes marks the first quote, backslash or control character of a word, and maybe bytes after it.
func specialBytes(word uint64) uint64 {
	// Flipping one bit swaps the quote with the space, and so puts it right above the control characters.
	quotesAndControls := (word ^ ('"'^' ')*eachByte) - (' '+1)*eachByte
	backslashes := (word ^ '\\'*eachByte) - eachByte
	return (quotesAndControls | backslashes) &^ word & topBits
}

// longRun is the length of plain text from which a search by the processor's vector instructions pays.
const longRun = 128

// skipString starts at the opening quote.
func skipString(text []byte, i int) int {
	i++
	for start := i; ; {
		if i+8 <= len(text) {
			word := binary.LittleEndian.Uint64(text[i : i+8])
			special := specialBytes(word)
			if special == 0 {
				i += 8
				if i-start >= longRun {
					i = skipLongRun(text, i)
					start = i
				}
				continue
			}
			i += bits.TrailingZeros64(special) / 8
		}
		switch c := byteAt(text, i); {
		case c == '"':
			return i + 1
		case c < ' ':
			return malformed
		case c != '\\':
			i++
		default:
			i = skipEscape(text, i)
			start = i
			if i == malformed {
				return malformed
			}
		}
	}
}

// skipLongRun passes over plain text, such as a photo in base64, and stops at or before
// the next special byte. Its window doubles, so that it never searches far past that byte.
func skipLongRun(text []byte, i int) int {
	const largestWindow = 16 << 10 // it is read three times, and should stay in the nearest cache
	for size := longRun; ; size = min(2*size, largestWindow) {
		window := text[i:min(i+size, len(text))]
		if quote := bytes.IndexByte(window, '"'); quote >= 0 {
			window = window[:quote]
		}
		if escape := bytes.IndexByte(window, '\\'); escape >= 0 {
			window = window[:escape]
		}
		plain := lengthWithoutControls(window)
		i += plain
		if plain < size {
			return i
		}
	}
}

// lengthWithoutControls measures the whole blocks of 64 bytes that come before any control character.
func lengthWithoutControls(text []byte) int {
	rest := text
	for ; len(rest) >= 64; rest = rest[64:] {
		block := (*[64]byte)(rest)
		controls := controlBytes(block[:8]) | controlBytes(block[8:16]) | controlBytes(block[16:24]) | controlBytes(block[24:32]) |
			controlBytes(block[32:40]) | controlBytes(block[40:48]) | controlBytes(block[48:56]) | controlBytes(block[56:])
		if controls&topBits != 0 {
			break
		}
	}
	return len(text) - len(rest)
}

func controlBytes(text []byte) uint64 {
	word := binary.LittleEndian.Uint64(text)
	return (word - ' '*eachByte) &^ word
}

func skipEscape(text []byte, i int) int {
	switch byteAt(text, i+1) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 2
	case 'u':
		if isHex(byteAt(text, i+2)) && isHex(byteAt(text, i+3)) && isHex(byteAt(text, i+4)) && isHex(byteAt(text, i+5)) {
			return i + 6
		}
	}
	return malformed
}

func isHex(c byte) bool { return c-'0' <= 9 || (c|0x20)-'a' <= 'f'-'a' }
