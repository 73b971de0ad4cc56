package check

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/penstock-go/penstock/dsl"
)

type warning struct {
	// Name is what a penstock:allow comment calls it.
	Name string `json:"name"`
	dsl.Diagnostic
}

var (
	allowComment = regexp.MustCompile(`(?:#|//)\s*penstock:allow\s+([a-z-]+(?:\s*,\s*[a-z-]+)*)`)
	lineEnds     = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// unaccepted names the warnings, and leaves out those that a comment in their file accepts.
func unaccepted(diagnostics dsl.Diagnostics) ([]warning, error) {
	var warnings []warning
	files := make(map[string][]string)
	for _, d := range diagnostics {
		w := warning{strings.ReplaceAll(strings.ToLower(d.Summary), " ", "-"), d}
		if files[d.File] == nil {
			src, err := os.ReadFile(d.File)
			if err != nil {
				return nil, err
			}
			text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(src)) // it has just been loaded
			files[d.File] = strings.Split(lineEnds.Replace(text), "\n")
		}
		if !w.acceptedIn(files[d.File]) {
			warnings = append(warnings, w)
		}
	}
	return warnings, nil
}

// acceptedIn looks at the warning's line, and at the lines of comment right above it.
func (w warning) acceptedIn(lines []string) bool {
	for i := w.Line - 1; i >= 0 && i < len(lines); i-- {
		line := strings.TrimSpace(lines[i])
		if i < w.Line-1 && !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "//") {
			break
		}
		if match := allowComment.FindStringSubmatch(line); match != nil &&
			slices.Contains(strings.Fields(strings.ReplaceAll(match[1], ",", " ")), w.Name) {
			return true
		}
	}
	return false
}
