package terminal_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/penstock-go/penstock/cmd/penstock/internal/terminal"
)

func TestSafe(t *testing.T) {
	for text, want := range map[string]string{
		`café "日本" \ ` + "\ufffd": `café "日本" \ ` + "\ufffd",
		"a\x1b[2Jb\r\n\t":         `a\x1b[2Jb\r\n\t`,
		"\u009b\u202e\xff":        `\u009b\u202e\xff`,
	} {
		if got := terminal.Safe(text); got != want {
			t.Errorf("Safe(%q) = %s, want %s", text, got, want)
		}
	}
	if got := terminal.SafeLines("a\tb\n\x07"); got != "a\tb\n\\a" {
		t.Errorf("SafeLines gave %q", got)
	}
}

func TestNoColourInFiles(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "out"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if got := terminal.StyleOf(file).Red("x"); got != "x" {
		t.Errorf("got %q", got)
	}
}
