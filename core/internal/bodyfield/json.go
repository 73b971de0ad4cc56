package bodyfield

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"

	"github.com/penstock-go/penstock/core/internal/scalar"
)

// cursor walks JSON that json.Valid has passed. It is here because a field must be
// found under every spelling and each time it is repeated, which only
// json.Decoder.Token allows, at many times the cost.
type cursor struct {
	text []byte
	at   int
}

// peek moves to the next token and returns its first byte.
func (c *cursor) peek() byte {
	for i, b := range c.text[c.at:] {
		if b > ' ' && b != ',' && b != ':' {
			c.at += i
			return b
		}
	}
	return 0
}

// next returns the next token: a bracket, a string with its quotes, or a bare scalar.
func (c *cursor) next() []byte {
	first := c.peek()
	rest, length := c.text[c.at:], 1
	switch first {
	case '{', '}', '[', ']':
	case '"':
		for escaped := true; escaped; {
			length += bytes.IndexByte(rest[length:], '"') + 1
			escaped = false
			for i := length - 2; rest[i] == '\\'; i-- {
				escaped = !escaped
			}
		}
	default:
		for length < len(rest) && rest[length] > ' ' && rest[length] != ',' && rest[length] != ']' && rest[length] != '}' {
			length++
		}
	}
	c.at += length
	return rest[:length]
}

func (c *cursor) skipValue() {
	for depth := 0; ; {
		switch c.next()[0] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if depth == 0 {
			return
		}
	}
}

// unquote gives a string as encoding/json would.
func unquote(token []byte) []byte {
	if bytes.IndexByte(token, '\\') < 0 && utf8.Valid(token) {
		return token[1 : len(token)-1]
	}
	var text string
	_ = json.Unmarshal(token, &text) // it is valid
	return []byte(text)
}

func scalarText(token []byte) string {
	switch token[0] {
	case '"':
		return string(unquote(token))
	case 'n':
		return ""
	case 't', 'f':
		return string(token)
	}
	return scalar.Text(json.Number(token))
}

// inJSON reads one value, in which path is still to be followed. Arrays are
// looked through, as brackets are in a form's names.
func (f *finding) inJSON(c *cursor, path string, inPlace bool) {
	switch token := c.next(); {
	case token[0] == '[':
		for c.peek() != ']' {
			f.inJSON(c, path, false)
		}
		c.next()
	case token[0] == '{':
		f.ambiguous = f.ambiguous || path == ""
		for c.peek() != '}' {
			f.inMember(c, path, inPlace)
		}
		c.next()
	case path == "":
		f.add(scalarText(token), inPlace)
	}
}

func (f *finding) inMember(c *cursor, path string, inPlace bool) {
	token := c.next()
	name := token[1 : len(token)-1]
	if bytes.IndexByte(name, '\\') >= 0 { // invalid UTF-8 can stay: EqualFold reads it as encoding/json does
		name = unquote(token)
	}
	for end := range len(path) + 1 {
		if (end == len(path) || path[end] == '.') && bytes.EqualFold(name, []byte(path[:end])) {
			f.inJSON(c, path[min(end+1, len(path)):], inPlace && string(name) == path[:end])
			return
		}
	}
	c.skipValue()
}
