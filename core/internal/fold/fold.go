// Package fold gives one spelling to the texts that people and databases take for
// the same name: it ignores case, width, accents, invisible characters and surrounding space.
package fold

import (
	_ "embed"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

//go:generate go test -run TestTableIsCurrent -update

// tableText has Unicode's compatibility decompositions and full case folding, which
// the standard library lacks. After a line of comment, each line is a result, a tab,
// and all the characters that fold to it. Stored keys depend on it.
//
//go:embed table.txt
var tableText string

// table is built for the first text that is not ASCII.
var table = sync.OnceValue(func() map[rune]string {
	results := make(map[rune]string)
	_, rows, _ := strings.Cut(tableText, "\n")
	for row := range strings.Lines(rows) {
		result, characters, _ := strings.Cut(strings.TrimRight(row, "\r\n"), "\t")
		for _, r := range characters {
			results[r] = result
		}
	}
	return results
})

// Text returns the folded text.
func Text(text string) string {
	if isPrintableASCII(text) {
		return strings.ToLower(strings.TrimSpace(text))
	}
	results := table()
	var folded strings.Builder
	folded.Grow(len(text))
	for _, r := range text {
		if result, ok := results[r]; ok {
			folded.WriteString(result)
		} else {
			writeByRule(&folded, r)
		}
	}
	return strings.TrimSpace(folded.String())
}

func isPrintableASCII(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

// A Korean syllable is a leading consonant, a vowel and an optional trailing
// consonant, whose code points follow from its own (Unicode, section 3.12).
const (
	firstSyllable, lastSyllable          = 0xAC00, 0xD7A3
	firstLeading, firstVowel, noTrailing = 0x1100, 0x1161, 0x11A7
	vowels, trailings                    = 21, 28
)

// writeByRule folds a character that needs no table.
func writeByRule(folded *strings.Builder, r rune) {
	switch {
	case firstSyllable <= r && r <= lastSyllable:
		index := r - firstSyllable
		folded.WriteRune(firstLeading + index/(vowels*trailings))
		folded.WriteRune(firstVowel + index/trailings%vowels)
		if trailing := index % trailings; trailing != 0 {
			folded.WriteRune(noTrailing + trailing)
		}
	case !isIgnored(r):
		folded.WriteRune(unicode.ToLower(r))
	}
}

// isIgnored reports whether r is invisible or an accent. The vowel signs of
// scripts such as Devanagari and Thai are marks too, but they spell another name.
func isIgnored(r rune) bool {
	switch {
	case unicode.IsControl(r):
		return !unicode.IsSpace(r)
	case r < utf8.RuneSelf:
		return false
	case unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point):
		return true
	}
	return unicode.In(r, unicode.Mn, unicode.Me) && unicode.In(r, unicode.Inherited, unicode.Diacritic)
}
