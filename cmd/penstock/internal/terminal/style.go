package terminal

import (
	"io"
	"os"

	"github.com/mattn/go-colorable"
	"github.com/mattn/go-isatty"
)

// IsTerminal reports whether w is a terminal that understands escape codes.
func IsTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && isatty.IsTerminal(f.Fd()) && os.Getenv("TERM") != "dumb"
}

// A Style colours text. The zero Style leaves it plain.
type Style struct{ coloured bool }

// StyleOf returns the style for text written to w: coloured only on a
// terminal, and only if NO_COLOR is empty.
func StyleOf(w io.Writer) Style {
	if !IsTerminal(w) || os.Getenv("NO_COLOR") != "" {
		return Style{}
	}
	var s Style
	colorable.EnableColorsStdout(&s.coloured) // Windows consoles must be asked
	return s
}

// Bold marks a heading or a name.
func (s Style) Bold(text string) string { return s.paint("1", text) }

// Faint marks an aside.
func (s Style) Faint(text string) string { return s.paint("2", text) }

// Red marks a failure.
func (s Style) Red(text string) string { return s.paint("31", text) }

// Green marks a success.
func (s Style) Green(text string) string { return s.paint("32", text) }

// Yellow marks a warning.
func (s Style) Yellow(text string) string { return s.paint("33", text) }

func (s Style) paint(code, text string) string {
	if !s.coloured {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}
