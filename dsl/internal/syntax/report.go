package syntax

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
)

const (
	maxFindings = 1000
	// A diagnostic shows this many bytes of its line on each side, and this much detail.
	maxContext = 120
	maxDetail  = 1000
)

// Report parses files and gathers their mistakes. The zero value is ready to use.
type Report struct {
	sources  map[string][]byte
	findings []finding
	seen     map[finding]bool
	// mended holds where the parser was given a stand-in for a mistake that is reported already.
	mended   map[position]bool
	overflow bool
}

type position struct {
	file   string
	offset int
}

type finding struct {
	position
	end                      int
	whole                    bool
	subject, summary, detail string
}

// Add reports a mistake. A range with only a Filename stands for the whole file.
func (r *Report) Add(at hcl.Range, summary, detail string) { r.AddIn("", at, summary, detail) }

// AddIn is Add for a mistake in a named block.
func (r *Report) AddIn(subject string, at hcl.Range, summary, detail string) {
	f := finding{position{at.Filename, at.Start.Byte}, at.End.Byte, at.End == hcl.Pos{}, clip(subject, maxContext), summary, clip(detail, maxDetail)}
	switch {
	case r.seen[f] || r.mended[f.position]:
	case r.Full():
		r.overflow = true
	default:
		if r.seen == nil {
			r.seen = make(map[finding]bool)
		}
		r.seen[f] = true
		r.findings = append(r.findings, f)
	}
}

// AddHCL reports HCL's own diagnostics: the first of each line, as the others follow from it.
func (r *Report) AddHCL(diags hcl.Diagnostics) {
	lines := make(map[int]bool)
	for _, d := range diags {
		if at := cmp.Or(d.Subject, new(hcl.Range)); !lines[at.Start.Line] {
			lines[at.Start.Line] = true
			r.Add(*at, d.Summary, d.Detail)
		}
	}
}

// Failed reports whether there is a mistake.
func (r *Report) Failed() bool { return len(r.findings) > 0 }

// Full reports whether further mistakes would be left out.
func (r *Report) Full() bool { return len(r.findings) >= maxFindings }

// Fork returns a report on the same files that has no mistakes yet.
func (r *Report) Fork() *Report { return &Report{sources: maps.Clone(r.sources)} }

// Text returns what a parsed file has in a range.
func (r *Report) Text(at hcl.Range) string { return string(at.SliceBytes(r.sources[at.Filename])) }

// Diagnostics returns the mistakes in file order, or nil.
func (r *Report) Diagnostics() Diagnostics {
	slices.SortStableFunc(r.findings, func(a, b finding) int {
		return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.offset, b.offset))
	})
	var all Diagnostics
	var at cursor
	for i, f := range r.findings {
		if i == 0 || f.file != r.findings[i-1].file {
			at = cursor{src: r.sources[f.file], line: 1, column: 1}
		}
		d := Diagnostic{File: f.file, Subject: f.subject, Summary: f.summary, Detail: f.detail}
		if !f.whole && at.src != nil {
			at.advance(f.offset)
			end := at
			end.advance(f.end)
			d.Line, d.Column, d.EndLine, d.EndColumn = at.line, at.column, end.line, end.column
			d.quote(at.src, at.offset, end.offset)
		}
		all = append(all, d)
	}
	if r.overflow {
		all = append(all, Diagnostic{
			File: all[len(all)-1].File, Summary: "Too many mistakes",
			Detail: fmt.Sprintf("Only %d are shown. Fix them to see the rest.", maxFindings),
		})
	}
	return all
}

// cursor turns rising offsets into lines and columns, in one pass over a file.
type cursor struct {
	src                  []byte
	offset, line, column int
}

func (c *cursor) advance(offset int) {
	passed := c.src[c.offset:min(max(offset, c.offset), len(c.src))]
	c.offset += len(passed)
	if last := bytes.LastIndexByte(passed, '\n'); last >= 0 {
		c.line, c.column = c.line+bytes.Count(passed, []byte{'\n'}), 1
		passed = passed[last+1:]
	}
	c.column += utf8.RuneCount(passed)
}

func (d *Diagnostic) quote(src []byte, from, to int) {
	before, after := src[max(from-maxContext, 0):from], src[from:min(from+maxContext, len(src))]
	before = bytes.ToValidUTF8(before[bytes.LastIndexByte(before, '\n')+1:], nil)
	after, _, _ = bytes.Cut(after, []byte{'\n'})
	d.Source = string(before) + strings.ToValidUTF8(string(after), "\uFFFD")
	d.markFrom, d.markTo = len(before), min(len(before)+to-from, len(d.Source))
}

// clip drops the middle of a long text, as a message ends with the fix.
func clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most/2]+" ... "+text[len(text)-most/2:], "")
}

// Fold drops what the ordinary spellings of a word differ in: case, spaces, "-" and "_".
func Fold(word string) string { return separators.Replace(strings.ToLower(word)) }

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// Nearest returns the candidate that name may be a slip for, or "".
func Nearest(name string, candidates []string) string {
	if len(name) > maxContext {
		return ""
	}
	name = Fold(name)
	nearest, least := "", 2+min(len(name)/5, 1)
	for _, candidate := range candidates {
		folded := Fold(candidate)
		distance := least
		if gap := len(folded) - len(name); -2 <= gap && gap <= 2 {
			distance = levenshtein.Distance(name, folded, nil)
		}
		if distance == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(name))), slices.Sorted(slices.Values([]byte(folded)))) {
			distance = 1 // two letters changed places
		}
		if distance < least && distance < len(name) {
			nearest, least = candidate, distance
		}
	}
	return nearest
}

// DidYouMean returns a space and a question that offers the Nearest candidate, or "".
func DidYouMean(name string, candidates []string) string {
	if nearest := Nearest(name, candidates); nearest != "" {
		return fmt.Sprintf(" Did you mean %q?", nearest)
	}
	return ""
}
