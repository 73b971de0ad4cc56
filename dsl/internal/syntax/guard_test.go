package syntax

import (
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// FuzzGuard hides deep brackets between two texts. If the guard takes them for
// part of a text or a comment, so must HCL's lexer.
func FuzzGuard(f *testing.F) {
	for _, seed := range [][2]string{
		{`a = "`, `"`}, {`a = "\"$${`, `"`}, {`a = "$$${"`, `"}"`}, {`a = "%%{$`, `"`}, {"# ", "\n"}, {"/*/", "*/"}, {"a = b//", ""},
		{"a = <<-E\n${1}E\n$\n", "\n E\n"}, {"a = <<E\n$E\n${<<F\nE\n", "\nF\n}\nE\n"}, {"a = 'x' \"", `"`}, {"a = 1m #", ""},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		var r Report
		text := r.decode([]byte(before+strings.Repeat("[", 2*maxDepth)+after), "f.hcl")
		g := guard{report: &r, filename: "f.hcl", text: text}
		if text == nil || !g.run() {
			return
		}
		tokens, _ := hclsyntax.LexConfig(g.text, "f.hcl", hcl.InitialPos)
		run := 0
		for _, token := range tokens {
			run++
			if token.Type != hclsyntax.TokenOBrack {
				run = 0
			}
			if run > maxDepth {
				t.Fatalf("the guard missed brackets between %q and %q", before, after)
			}
		}
	})
}

func TestNearest(t *testing.T) {
	candidates := []string{"ip", "user", "limit", "before_auth", "window"}
	for name, want := range map[string]string{
		"limt": "limit", "Limit": "limit", "uesr": "user", "beforeAuth": "before_auth", "widnows": "", "IP": "ip", "x": "", "period": "",
	} {
		if got := Nearest(name, candidates); got != want {
			t.Errorf("nearest to %q is %q, want %q", name, got, want)
		}
	}
}
