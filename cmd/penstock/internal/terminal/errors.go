package terminal

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/penstock-go/penstock/dsl"
)

// PrintError writes err for a person to read: a file's mistakes one by one, each with its line.
func PrintError(w io.Writer, err error) {
	label := StyleOf(w).Red("error:")
	if mistakes, ok := errors.AsType[dsl.Diagnostics](err); ok && mistakes.Error() == err.Error() {
		PrintDiagnostics(w, label, mistakes)
	} else {
		fmt.Fprintln(w, label, SafeLines(strings.TrimSpace(err.Error())))
	}
}

// PrintDiagnostics writes each diagnostic after a label, and an empty line after it.
func PrintDiagnostics(w io.Writer, label string, diagnostics dsl.Diagnostics) {
	style := StyleOf(w)
	for _, d := range diagnostics {
		heading, rest, _ := strings.Cut(d.Error(), "\n")
		fmt.Fprintf(w, "%s %s\n%s\n\n", label, style.Bold(heading), rest)
	}
}

// Diagnostics returns the mistakes that err lists, or else err as one mistake in the file at path.
func Diagnostics(path string, err error) dsl.Diagnostics {
	if mistakes, ok := errors.AsType[dsl.Diagnostics](err); ok || err == nil {
		return mistakes
	}
	return dsl.Diagnostics{{File: path, Summary: "Cannot use the file", Detail: err.Error() + "."}}
}
