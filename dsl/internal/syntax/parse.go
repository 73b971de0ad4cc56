// Package syntax holds what policy files and scenario files share: a parse that
// is safe on any input, durations, and diagnostics.
package syntax

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the size of the largest file, in bytes.
const MaxSize = 4 << 20

// ReadFile reads no more of a file than Parse needs to refuse it as too large.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxSize+1))
}

// Parse returns the body of a file, or nil if its mistakes leave none worth
// reading. A body may come with mistakes too: see Failed.
func (r *Report) Parse(src []byte, filename string) *hclsyntax.Body {
	body, _ := r.parse(src, guard{filename: filename})
	return body
}

// ParsePolicies is Parse, except that a long list comes out empty: its items are to be read with Literals.
func (r *Report) ParsePolicies(src []byte, filename string) *hclsyntax.Body {
	body, _ := r.parse(src, guard{filename: filename, hidesLists: true})
	return body
}

// Format returns a file in the canonical layout, or the Diagnostics of its syntax.
func Format(src []byte, filename string) ([]byte, error) {
	var r Report
	_, text := r.parse(src, guard{filename: filename})
	if r.Failed() {
		return nil, r.Diagnostics()
	}
	return hclwrite.Format(text), nil
}

func (r *Report) parse(src []byte, g guard) (*hclsyntax.Body, []byte) {
	text := r.decode(src, g.filename)
	if text == nil {
		return nil, nil
	}
	g.report, g.text = r, slices.Clone(text)
	if !g.run() {
		return nil, nil
	}
	file, diags := hclsyntax.ParseConfig(g.text, g.filename, hcl.InitialPos)
	r.AddHCL(diags)
	// After any other error parts of the body are missing, and would be reported as such.
	if slices.ContainsFunc(diags, func(d *hcl.Diagnostic) bool { return d.Summary != "Attribute redefined" }) {
		return nil, nil
	}
	body, _ := file.Body.(*hclsyntax.Body)
	return body, g.text
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decode returns UTF-8 in which every line ends in "\n", or nil.
func (r *Report) decode(src []byte, filename string) []byte {
	if len(src) > MaxSize {
		r.Add(hcl.Range{Filename: filename}, "File too large", "A file may have at most 4 MiB. Split it into several files in one folder.")
		return nil
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), src)
	text = []byte(strings.TrimSuffix(lineEnds.Replace(string(text)), "\n") + "\n")
	if r.sources == nil {
		r.sources = make(map[string][]byte)
	}
	r.sources[filename] = text
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		at := max(bytes.IndexAny(text, "\x00\uFFFD"), 0)
		r.Add(span(filename, at, at+1), "Invalid character encoding", "This is not UTF-8 text. Save the file as UTF-8.")
		return nil
	}
	return text
}

func span(filename string, from, to int) hcl.Range {
	return hcl.Range{Filename: filename, Start: hcl.Pos{Byte: from}, End: hcl.Pos{Byte: to}}
}
