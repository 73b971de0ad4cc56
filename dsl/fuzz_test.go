package dsl

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/core"
)

// decodeChecked returns nil for a file with mistakes, and fails the test if decoding breaks a promise.
func decodeChecked(t *testing.T, src string) *Document {
	t.Helper()
	doc, err := decode("f.hcl", []source{{"f.hcl", []byte(src)}}, core.Validate)
	if err != nil {
		if diags, ok := errors.AsType[Diagnostics](err); !ok || diags.Error() == "" {
			t.Fatalf("the error is no diagnostic: %v", err)
		}
		return nil
	}
	for field, failed := range doc.failed {
		if failed {
			t.Fatalf("%s was dropped in silence", field)
		}
	}
	return doc
}

// FuzzExpression checks that an expression that loads can be read back from how core prints it.
func FuzzExpression(f *testing.F) {
	for _, seed := range []string{
		`ip`, `[ip, lower(trim(body("email")))]`, `claim("plan") == "gold" && !in_cidr(ip, ["private"])`,
		`1 + number(query("n"), local.n) * -2.5 / 3 % 4`, `user == "" ? "10" : host == "a" ? 5 : "1"`,
		`contains([for x in local.list : "${x}!" if x != "b"], user)`, `matches(header("X"), "^a+$") || 1 >= 2`,
		`coalesce(cookie(jsonencode({ a = [null, local.list[0]] })), env("P", "x"))`, `local.object.a["b"]`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		for _, attribute := range []string{"key", "when", "cost"} {
			printed := func(written string) (string, bool) {
				doc := decodeChecked(t, "locals {\nn = 2\nlist = [\"a\", \"b\"]\nobject = { a = { b = user } }\n}\n"+
					"policy \"p\" {\nalgorithm = \"fixed_window\"\nlimit = 1\nwindow = \"1m\"\n"+attribute+" = ("+written+"\n)\n}\n")
				if doc == nil {
					return "", false
				}
				p := doc.Config.Policies[0]
				return p.Key.String() + p.When.String() + p.Cost.String(), true
			}
			// Core prints texts with the escapes of Go, which has none for "${".
			if first, ok := printed(written); ok {
				if second, ok := printed(first); ok && second != first && !strings.Contains(first, "{") {
					t.Fatalf("%s prints as %s, and that as %s", written, first, second)
				}
			}
		}
	})
}

// FuzzFile checks that a file that loads can be formatted, and then says the same.
func FuzzFile(f *testing.F) {
	for _, pattern := range []string{"testdata/*.hcl", "testdata/mistakes/*.hcl"} {
		files, _ := filepath.Glob(pattern)
		for _, file := range files {
			src, err := os.ReadFile(file)
			if err != nil {
				f.Fatal(err)
			}
			f.Add(string(src))
		}
	}
	f.Fuzz(func(t *testing.T, src string) {
		doc := decodeChecked(t, src)
		formatted, err := Format([]byte(src), "f.hcl")
		if doc == nil {
			return
		}
		if again := decodeChecked(t, string(formatted)); err != nil || again == nil || !reflect.DeepEqual(again.Config, doc.Config) {
			t.Fatalf("formatting changed the meaning (%v):\n%s", err, formatted)
		}
	})
}
