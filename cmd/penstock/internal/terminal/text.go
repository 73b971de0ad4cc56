package terminal

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

// Safe returns text as one line that a terminal will only display: control
// characters, direction overrides and invalid bytes become Go escapes.
func Safe(text string) string {
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if strconv.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			b.WriteRune(r)
		} else {
			quoted := strconv.Quote(text[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return b.String()
}

// SafeLines is Safe for text of several lines: it keeps line breaks and tabs.
func SafeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		cells := strings.Split(line, "\t")
		for j, cell := range cells {
			cells[j] = Safe(cell)
		}
		lines[i] = strings.Join(cells, "\t")
	}
	return strings.Join(lines, "\n")
}

// Count returns "1 route" or "2 routes".
func Count[N int | int64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// Conclude writes a verb's report, as JSON or else with printText, and fails with no further message unless ok.
func Conclude(cmd *cobra.Command, report any, asJSON bool, printText func(*cobra.Command), ok bool) error {
	if !asJSON {
		printText(cmd)
	} else if err := JSON(cmd.OutOrStdout(), report); err != nil {
		return err
	}
	if !ok {
		return errReported
	}
	return nil
}

// JSON writes a report as indented JSON.
func JSON(w io.Writer, report any) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	return enc.Encode(report)
}
