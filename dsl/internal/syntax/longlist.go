package syntax

import (
	"bytes"
	"iter"

	"github.com/hashicorp/hcl/v2"
	"golang.org/x/text/unicode/norm"
)

// HCL needs most of a kilobyte for each item of a list, so a block list of a few
// megabytes would take gigabytes. A long list of plain texts and whole numbers is
// therefore hidden from it, and read from the source here. Any other list is HCL's.

// longList is the number of items from which a list is hidden.
const longList = 100

// Literal is an item of a hidden list: a text, or the digits of a whole number.
type Literal struct {
	Text     string
	IsNumber bool
	At       hcl.Range
}

// Literals yields the items of a list that has none in the body that ParsePolicies returned.
func (r *Report) Literals(list hcl.Range) iter.Seq[Literal] {
	src := r.sources[list.Filename]
	return func(yield func(Literal) bool) {
		scanLiterals(src, list.Start.Byte, func(start, end int) bool {
			item := Literal{IsNumber: src[start] != '"', At: span(list.Filename, start, end)}
			item.Text = norm.NFC.String(string(bytes.Trim(src[start:end], `"`))) // as HCL has it
			return yield(item)
		})
	}
}

// hideLongList turns the inside of the list that opens at start into a comment, which keeps its lines.
func hideLongList(text []byte, start int) {
	items := 0
	end := scanLiterals(text, start, func(int, int) bool {
		items++
		return true
	})
	if end < 0 || items < longList {
		return
	}
	inside := text[start+1 : end]
	lines := bytes.Count(inside, []byte{'\n'})
	comment := append([]byte("/*"), bytes.Repeat([]byte{'\n'}, lines)...)
	comment = append(comment, bytes.Repeat([]byte{' '}, len(inside)-len(comment)-len("*/"))...)
	copy(inside, append(comment, "*/"...))
}

// scanLiterals calls found for each item of the list that opens at start. It returns the position
// of the closing bracket, or -1 if it meets anything else than plain literals. text ends in "\n".
func scanLiterals(text []byte, start int, found func(start, end int) bool) int {
	for at := start + 1; ; at++ {
		at = skipBlank(text, at)
		if at < len(text) && text[at] == ']' {
			return at
		}
		length := literalLength(text[at:])
		if length == 0 || !found(at, at+length) {
			return -1
		}
		at = skipBlank(text, at+length)
		switch {
		case at < len(text) && text[at] == ']':
			return at
		case at == len(text) || text[at] != ',':
			return -1
		}
	}
}

// skipBlank passes over white space, and over comments that run to the end of their line.
func skipBlank(text []byte, at int) int {
	for ; at < len(text); at++ {
		switch c := text[at]; {
		case c == '#' || bytes.HasPrefix(text[at:], []byte("//")):
			at += bytes.IndexByte(text[at:], '\n')
		case c != ' ' && c != '\t' && c != '\n':
			return at
		}
	}
	return at
}

// literalLength measures a text without escapes or templates, or a whole number. It is 0 for anything else.
func literalLength(text []byte) int {
	if len(text) > 0 && text[0] == '"' {
		end := 1 + bytes.IndexAny(text[1:], "\"\\$%\n")
		if text[end] != '"' {
			return 0
		}
		return end + 1
	}
	const mostDigits = 18 // which always fit an int64
	length := 0
	for length < min(len(text), mostDigits) && isDigit(text[length]) {
		length++
	}
	return length
}
