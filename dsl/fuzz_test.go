package dsl

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"testing"

	"golang.org/x/text/unicode/norm"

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

// expressionSeeds use every function and operator on values from the request, so that none is worked out at load.
var expressionSeeds = []string{
	`ip`, `[ip, lower(trim(body("email"))), method, path, route]`,
	`claim("plan") == "gold" && !in_cidr(ip, ["private"])`,
	`!(user != "" || startswith(host, "a")) && (endswith(host, "b") || host == "c")`,
	`1 + number(query("n"), local.n) * -2.5 / 3 % 4`,
	`9 - (number(query("n"), 1) - 2) - (number(query("m"), 1) + 3) * 4`,
	`number(user, 0) < 1 || number(user, 0) <= 2 || number(user, 0) > 3 || number(user, 0) >= 4`,
	`user == "" ? "10" : host == "a" ? 5 : "1"`,
	`contains([for x in local.list : "${x}!" if x != "b"], user)`, `matches(header("X"), "^a+\\d\"$") || 1 >= 2`,
	`[bearer, replace(fold(body("email")), "\\+.*@", "@")]`, `length(body("")) + length(query("id")) + length(claim("roles")) + body_size`,
	`coalesce(cookie(jsonencode({ a = [null, local.list[0]] })), env("P", "x"))`, `local.object.a["b"]`,
}

// beyondHCL matches what core prints in a text as Go would, and HCL reads otherwise.
var beyondHCL = regexp.MustCompile(`\\[abfvx]|[$%]\{`)

// FuzzExpression checks that what core prints for an expression loads as the same expression.
func FuzzExpression(f *testing.F) {
	for _, seed := range expressionSeeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		loads := false
		for _, attribute := range []string{"key", "when", "cost"} {
			first := loadAs(t, attribute, written)
			loads = loads || first.IsSet()
			printed := first.String()
			// A constant may be worked out to what could not be written there, such as a cost of 1/2.
			if len(first.Inputs()) == 0 || beyondHCL.MatchString(printed) || !norm.NFC.IsNormalString(printed) {
				continue
			}
			second := loadAs(t, attribute, printed)
			if !second.IsSet() {
				t.Fatalf("%s prints as %s, which does not load", written, printed)
			}
			if !reflect.DeepEqual(first, second) {
				t.Fatalf("%s prints as %s, which is another expression", written, printed)
			}
		}
		if !loads && slices.Contains(expressionSeeds, written) {
			t.Fatalf("the seed %s does not load, so it checks nothing", written)
		}
	})
}

// loadAs loads an expression as an attribute of a policy. It returns the zero Expr if that is a mistake.
func loadAs(t *testing.T, attribute, expression string) core.Expr {
	t.Helper()
	doc := decodeChecked(t, fmt.Sprintf(`
locals {
  n      = 2
  list   = ["a", "b"]
  object = { a = { b = user } }
}
policy "p" {
  algorithm = "fixed_window"
  limit     = 1
  window    = "1m"
  %s = (%s
  )
}
`, attribute, expression))
	if doc == nil {
		return core.Expr{}
	}
	p := doc.Config.Policies[0]
	return map[string]core.Expr{"key": p.Key, "when": p.When, "cost": p.Cost}[attribute]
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
