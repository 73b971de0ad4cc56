package dsl_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/dsl"
)

var update = flag.Bool("update", false, "rewrite testdata/mistakes/*.txt")

// Beside each file is all that its author is told.
func TestMistakes(t *testing.T) {
	files, err := filepath.Glob("testdata/mistakes/*.hcl")
	if len(files) == 0 {
		t.Fatalf("no files: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			src, err := os.ReadFile(file)
			must(t, err)
			_, err = dsl.Parse(src, filepath.Base(file))
			got, golden := diagnostics(t, err).Error()+"\n", strings.TrimSuffix(file, ".hcl")+".txt"
			if *update {
				write(t, golden, got)
			}
			if want, err := os.ReadFile(golden); err != nil || got != string(want) {
				t.Errorf("differs from %s (go test -update rewrites it):\n%s", golden, got)
			}
		})
	}
}

func TestDiagnosticAsJSON(t *testing.T) {
	_, err := dsl.Parse([]byte(policy(`  key = ["é", usr]`)), "p.hcl")
	got, err := json.Marshal(diagnostics(t, err))
	must(t, err)
	want := `[{"file":"p.hcl","line":5,"column":15,"end_line":5,"end_column":18,"subject":"policy \"p\"",` +
		`"summary":"Unknown name","detail":"Did you mean user?","source":"  key = [\"é\", usr]"}]`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestControlCharactersStayOutOfMessages(t *testing.T) {
	_, err := dsl.Parse([]byte(policy("key = usr # \x1b[2J\u202e")), "p.hcl")
	if text := diagnostics(t, err).Error(); strings.ContainsAny(text, "\x1b\u202e") {
		t.Errorf("got %q", text)
	}
}
