package terminal

import (
	"fmt"
	"io"
	"strings"
)

// PrintError writes err for a person to read.
func PrintError(w io.Writer, err error) {
	fmt.Fprintln(w, StyleOf(w).Red("error:"), SafeLines(strings.TrimSpace(err.Error())))
}
