package dsl

import (
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/core"
)

func fileWithList(items string) string {
	return "locals {\n  list = [" + items + "]\n}\n" + `
policy "p" {
  algorithm = "fixed_window"
  limit     = 1
  window    = "1m"
  key       = [ip, "${local.list[1]}!"]
  when      = contains(local.list, user) || contains([for x in local.list : "${x}?"], user)
}
`
}

// FuzzLongList holds a list that is hidden from HCL to the same list as HCL reads it.
func FuzzLongList(f *testing.F) {
	for _, seed := range []string{
		`"a"`, `007, 12,`, "\"*/\" # a \"comment\" ]\n, // another\n\t\"e\u0301\"", `"a\"b"`, `"${1}"`, `1.5`, `1 2`, `"a",,`, `"", -1`,
		"12345678901234567890", `"a" /* b */`, "\"a\nb\"",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, items string) {
		filler := strings.Repeat(`"x",`, 100)
		hidden := decodeChecked(t, fileWithList(`"first",`+filler+items))
		plain := decodeChecked(t, fileWithList(`("first"),`+filler+items))
		if (hidden == nil) != (plain == nil) || (hidden != nil && !reflect.DeepEqual(hidden.Config, plain.Config)) {
			t.Errorf("%q is read in two ways: %v and %v", items, hidden, plain)
		}
	})
}

func TestMistakesKeepTheirLineAroundALongList(t *testing.T) {
	src := "trusted_proxies = [\n" + strings.Repeat("  \"10.0.0.1\",\n", 200) + "  \"ten\",\n]\nmax_body = true\n" + fileWithList("1, 2")
	_, err := Parse([]byte(src), "f.hcl")
	for _, want := range []string{"f.hcl:202:3: Invalid proxy", "f.hcl:204:12: Wrong type"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLongListAllocatesLittle(t *testing.T) {
	const count = 100_000
	src := []byte(`exempt_when = contains([` + strings.Repeat(`"a",`, count) + "], user)\n" + fileWithList("1, 2"))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	cfg, err := Parse(src, "f.hcl")
	if err != nil {
		t.Fatal(err)
	}
	core.Warnings(cfg)
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / count; each > 400 {
		t.Errorf("each item allocated %d bytes", each)
	}
}
