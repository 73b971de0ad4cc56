package syntax

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The guard knows some slips that HCL has only a puzzling message for. It
// reports them and puts a stand-in of the same length in their place, so that
// the same pass still finds the file's other mistakes.

var (
	plainNumber = regexp.MustCompile(`^\d{1,40}(\.\d{1,40})?([eE][+-]?\d{1,3})?$`)
	// numberLike also takes 1m, 4xx, 1_000, 00:01:00 and 10.0.0.0/8.
	numberLike = regexp.MustCompile(`^(\d+(\.\d+){3}(/\d+)?|\d+(:\d\d){2}|\d+(\.\d+)?[eE][+-]\d+|\d\w*(\.\d\w*)*)`)
	// These are mistakes only where they are all of an attribute's value.
	wordyNumber = regexp.MustCompile(`^(\d+(?:[,' \x{a0}\x{202f}]\d+)+|\d+(?: ?/ ?| | per )([A-Za-z]+)) *(?:\n|#|//|})`)
	separated   = regexp.MustCompile(`^[\d_,' \x{a0}\x{202f}]+$`)
	misquoted   = regexp.MustCompile(`^['‘’“”„]([^'‘’“”„"\n]*)['‘’“”"]`)
)

func (g *guard) number() {
	rest := g.text[g.at:]
	digits := len(rest) - len(bytes.TrimLeft(rest, "0123456789"))
	if _, err := strconv.ParseInt(string(rest[:digits]), 10, 64); err != nil {
		g.mend(digits, "Number too large", "A number cannot keep all these digits. If it is an id, put it in quotes.")
		return
	}
	if strings.IndexByte("\n)]", rest[digits]) >= 0 {
		g.at += digits // by far the commonest case
		return
	}
	word := string(numberLike.Find(rest))
	if g.startsValue() {
		if match := wordyNumber.FindSubmatch(rest); match != nil && (match[2] == nil || isDuration("1"+string(match[2]))) {
			word = string(match[1])
		}
	}
	switch {
	case plainNumber.MatchString(word):
		g.at += len(word)
	case isDuration(word):
		g.mend(len(word), "Duration without quotes", fmt.Sprintf("A duration is a text: write %q.", word))
	case separated.MatchString(word):
		g.mend(len(word), "Invalid number", "Write a number without separators, as in 10000, and a list in brackets, as in [401, 403].")
	case strings.ContainsAny(word, "/ ") && !strings.Contains(word, "."):
		g.mend(len(word), "Invalid number", `Write a rate as two attributes, as in limit = 100 and window = "1m".`)
	default:
		g.mend(len(word), "Invalid number", fmt.Sprintf("Write a number in plain digits, or a text in quotes: %q.", word))
	}
}

// startsValue reports whether the "=" of an attribute comes right before.
func (g *guard) startsValue() bool {
	before, ok := bytes.CutSuffix(bytes.TrimRight(g.text[:g.at], " \t"), []byte("="))
	return ok && len(before) > 0 && !strings.ContainsRune("=!<>", rune(before[len(before)-1]))
}

func isDuration(word string) bool {
	_, err := ParseDuration(word)
	return err == nil
}

// pasted handles the characters that come with text from a web page or a document.
func (g *guard) pasted() {
	r, size := utf8.DecodeRune(g.text[g.at:])
	if unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' {
		g.at += copy(g.text[g.at:], strings.Repeat(" ", size))
	} else if match := misquoted.FindSubmatch(g.text[g.at:]); match != nil {
		g.mend(len(match[0]), "Wrong quotes", fmt.Sprintf(`A text stands in straight double quotes: write "%s".`, match[1]))
		g.failed = g.failed || g.isLabel()
	} else {
		g.at += size
	}
}

// isLabel reports whether a block's body comes next. A stand-in for its name would break all that refers to it.
func (g *guard) isLabel() bool {
	return bytes.HasPrefix(bytes.TrimLeft(g.text[g.at:], " \t"), []byte("{"))
}

// mend's stand-in is a name that nothing has, and about which nothing more is reported.
func (g *guard) mend(length int, summary, detail string) {
	g.report.Add(span(g.filename, g.at, g.at+length), summary, detail)
	if g.report.mended == nil {
		g.report.mended = make(map[position]bool)
	}
	g.report.mended[position{g.filename, g.at}] = true
	g.at += copy(g.text[g.at:], strings.Repeat("_", length))
	g.failed = g.report.Full()
}
