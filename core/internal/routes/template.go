package routes

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// template is a segment that mixes text and parameters, such as "v{n}" or "{name}.{format}".
// A parameter ends where the text after it first stands, or the segment's last text starts.
type template struct {
	// texts stand before, between and after the parameters. Only the first and the last may be empty.
	texts []string
	names []string
}

// wildcard stands for a parameter in a template's shape. No text of a pattern has it.
const wildcard = "\x00"

// shape is equal for templates that match the same segments.
func (t *template) shape() string { return lower(strings.Join(t.texts, wildcard)) }

// split reports whether a segment matches, and calls found with the position of each parameter in it.
func (t *template) split(text string, ignoreCase bool, found func(name string, start, end int)) bool {
	spell := func(text string) string {
		if ignoreCase {
			return lower(text)
		}
		return text
	}
	prefix, suffix := spell(t.texts[0]), spell(t.texts[len(t.names)])
	text, ok := strings.CutSuffix(spell(text), suffix)
	if !ok || !strings.HasPrefix(text, prefix) {
		return false
	}
	start, last := len(prefix), len(t.names)-1
	for i, name := range t.names[:last] {
		separator := spell(t.texts[i+1])
		length := strings.Index(text[start:], separator)
		if length < 0 {
			return false
		}
		found(name, start, start+length)
		start += length + len(separator)
	}
	found(t.names[last], start, len(text))
	return true
}

// matchesLoosely ignores case, and lets a parameter be empty.
func (t *template) matchesLoosely(text string) bool {
	return t.split(text, true, func(string, int, int) {})
}

func (t *template) matchesStrictly(text string) bool {
	allFilled := true
	matches := t.split(text, false, func(_ string, start, end int) { allFilled = allFilled && start < end })
	return matches && allFilled
}

// param returns a parameter's decoded value in a segment that is still escaped.
func (t *template) param(escaped, name string) (value string) {
	read := func(text string) bool {
		return t.split(text, true, func(found string, start, end int) {
			if found == name {
				value = text[start:end]
			}
		})
	}
	if read(Unescape(escaped)) {
		return value
	}
	read(escaped)
	return Unescape(value)
}

// overlaps reports whether some segment matches both. What stands between the
// first and the last text of one always fits into a parameter of the other.
func (t *template) overlaps(other *template) bool {
	a, b := t.ends(), other.ends()
	return (strings.HasPrefix(a.prefix, b.prefix) || strings.HasPrefix(b.prefix, a.prefix)) &&
		(strings.HasSuffix(a.suffix, b.suffix) || strings.HasSuffix(b.suffix, a.suffix))
}

func (t *template) ends() ends { return ends{lower(t.texts[0]), lower(t.texts[len(t.names)])} }

func (t *template) hasParam(name string) bool { return slices.Contains(t.names, name) }

// lower is strings.ToLower, except that every byte keeps its position.
func lower(text string) string {
	if !strings.ContainsFunc(text, unicode.IsUpper) {
		return text
	}
	lowered := []byte(text)
	for i, r := range text {
		if small := unicode.ToLower(r); small != r && utf8.RuneLen(small) == utf8.RuneLen(r) {
			utf8.EncodeRune(lowered[i:], small)
		}
	}
	return string(lowered)
}
