package syntax

import (
	"fmt"
	"strings"
	"unicode"
)

// Diagnostic is one mistake in a file, or one warning about it.
type Diagnostic struct {
	File string `json:"file"`
	// Lines and columns count from 1, columns in characters, and the end is
	// exclusive. They are 0 if the diagnostic is about the whole file.
	Line      int `json:"line,omitempty"`
	Column    int `json:"column,omitempty"`
	EndLine   int `json:"end_line,omitempty"`
	EndColumn int `json:"end_column,omitempty"`
	// Subject names the block at fault, as in `policy "login"`, if there is one.
	Subject string `json:"subject,omitempty"`
	// Summary is short and stable; Detail says how to fix it.
	Summary string `json:"summary"`
	Detail  string `json:"detail"`
	// Source is the line at fault or, of a long one, the part around Column.
	Source string `json:"source,omitempty"`

	markFrom, markTo int // the bytes of Source to underline
	cause            error
}

// Error gives the place, the source line and the fix, on a few lines.
func (d Diagnostic) Error() string {
	var text strings.Builder
	text.WriteString(printable(d.File))
	if d.Line > 0 {
		fmt.Fprintf(&text, ":%d:%d", d.Line, d.Column)
	}
	text.WriteString(": " + d.Summary)
	if d.Subject != "" {
		text.WriteString(", in " + printable(d.Subject))
	}
	if source := d.Source; source != "" && d.markTo <= len(source) {
		indent, marked := len([]rune(source[:d.markFrom])), len([]rune(source[d.markFrom:d.markTo]))
		fmt.Fprintf(&text, "\n%5d | %s\n      | %s%s", d.Line, printable(source), strings.Repeat(" ", indent), strings.Repeat("^", max(marked, 1)))
	}
	return text.String() + "\n  " + printable(d.Detail)
}

// Unwrap returns the system's error for a file that could not be read.
func (d Diagnostic) Unwrap() error { return d.cause }

// printable keeps a file's control characters out of terminals and logs.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsGraphic(r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Diagnostics are all the mistakes that one pass found, in file order.
type Diagnostics []Diagnostic

// Error shows every one of them.
func (ds Diagnostics) Error() string {
	texts := make([]string, len(ds))
	for i, d := range ds {
		texts[i] = d.Error()
	}
	return strings.Join(texts, "\n\n")
}

// Unwrap lets [errors.Is] find a cause such as [io/fs.ErrNotExist].
func (ds Diagnostics) Unwrap() []error {
	errs := make([]error, len(ds))
	for i, d := range ds {
		errs[i] = d
	}
	return errs
}

// Unreadable reports a file or a folder that could not be read.
func Unreadable(path string, err error) Diagnostics {
	return Diagnostics{{File: path, Summary: "Cannot read the file", Detail: err.Error() + ".", cause: err}}
}
