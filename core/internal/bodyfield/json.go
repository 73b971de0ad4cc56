package bodyfield

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/penstock-go/penstock/core/internal/scalar"
)

// A field has to be found under every spelling and each time that it is repeated. In
// the standard library only json.Decoder.Token allows that, at many times the cost.

// opensJSON reports whether a text starts like an object or an array.
func opensJSON(text []byte) bool {
	_, first := nextToken(text, 0)
	return first == '{' || first == '['
}

// passesForJSON reports whether a JSON decoder could get fields from a body of
// another type. A form may well start with a bracket, as in [email]=a.
func passesForJSON(text []byte) bool {
	start, first := nextToken(text, 0)
	return first == '{' || (first == '[' && skipValue(text, start, 0) != malformed)
}

// inJSON searches a body, and reports whether it is one well-formed value.
func (s *search) inJSON(text []byte, isPlace bool) (ok bool) {
	start, _ := nextToken(text, 0)
	end, _ := nextToken(text, s.inValue(text, start, 0, s.name, isPlace))
	return end == len(text)
}

// inValue is skipValue for a value in which path is still to be followed.
// Arrays are looked through, as brackets are in a form's names.
func (s *search) inValue(text []byte, i, depth int, path string, inPlace bool) int {
	first := byteAt(text, i)
	switch {
	case depth >= maxDepth && (first == '[' || first == '{'):
		return malformed
	case path == "" && s.counts:
		return s.countValue(text, i, depth, inPlace)
	case first == '[':
		return s.inArray(text, i, depth, path)
	case first == '{' && path != "":
		return s.inObject(text, i, depth, path, inPlace)
	}
	end := skipValue(text, i, depth)
	switch {
	case end == malformed || path != "":
	case first == '{':
		s.ambiguous = true // such as {"$ne": ""}, which a database may take for a query
	default:
		s.add(scalarText(text[i:end]), inPlace)
	}
	return end
}

func (s *search) inArray(text []byte, i, depth int, path string) int {
	i, c := nextToken(text, i+1)
	if c == ']' {
		return i + 1
	}
	for {
		i, c = nextToken(text, s.inValue(text, i, depth+1, path, false))
		if c == ']' {
			return i + 1
		}
		if c != ',' {
			return malformed
		}
		i, _ = nextToken(text, i+1)
	}
}

func (s *search) inObject(text []byte, i, depth int, path string, inPlace bool) int {
	i, c := nextToken(text, i+1)
	if c == '}' {
		return i + 1
	}
	for c == '"' {
		i, c = nextToken(text, s.inMember(text, i, depth+1, path, inPlace))
		if c == '}' {
			return i + 1
		}
		if c != ',' {
			break
		}
		i, c = nextToken(text, i+1)
	}
	return malformed
}

// inMember starts at a member's name. A name with dots in it may take several steps of the path.
func (s *search) inMember(text []byte, start, depth int, path string, inPlace bool) int {
	end := skipString(text, start)
	colon, c := nextToken(text, end)
	if c != ':' {
		return malformed
	}
	value, _ := nextToken(text, colon+1)
	name := text[start+1 : end-1]
	if !mayStartAlike(name, path) {
		return skipValue(text, value, depth)
	}
	if bytes.IndexByte(name, '\\') >= 0 { // invalid UTF-8 can stay: EqualFold reads it as encoding/json does
		name = unquote(text[start:end])
	}
	for step := 0; step < len(path); step++ {
		if dot := strings.IndexByte(path[step:], '.'); dot >= 0 {
			step += dot
		} else {
			step = len(path)
		}
		if isExact := string(name) == path[:step]; isExact || bytes.EqualFold(name, []byte(path[:step])) {
			rest := path[min(step+1, len(path)):]
			return s.inValue(text, value, depth, rest, inPlace && isExact)
		}
	}
	return skipValue(text, value, depth)
}

// mayStartAlike rules out most names by their first byte.
func mayStartAlike(name []byte, path string) bool {
	return len(name) == 0 || name[0]|0x20 == path[0]|0x20 || name[0] == '\\' || name[0]|path[0] >= utf8.RuneSelf
}

// countValue is skipValue for the value whose length is wanted.
func (s *search) countValue(text []byte, i, depth int, inPlace bool) int {
	var end, count int
	switch first := byteAt(text, i); first {
	case '[':
		end, count = skipArray(text, i, depth)
	case '{':
		end, count = skipObject(text, i, depth)
		if depth == 0 {
			count = 1 // where a batch is an array of calls, as in JSON-RPC, this is a single call
		}
	default:
		end = skipValue(text, i, depth)
		if first == '"' && end != malformed {
			count = utf8.RuneCount(unquote(text[i:end]))
		} else if first != 'n' {
			count = 1
		}
	}
	s.addCount(count, inPlace)
	return end
}

// unquote gives a well-formed string as encoding/json would.
func unquote(token []byte) []byte {
	if bytes.IndexByte(token, '\\') < 0 && utf8.Valid(token) {
		return token[1 : len(token)-1]
	}
	var text string
	_ = json.Unmarshal(token, &text)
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
	return scalar.Decimal(string(token))
}
