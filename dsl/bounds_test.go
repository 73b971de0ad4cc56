package dsl_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/dsl"
)

// chain declares local.v0 to local.vN, each a step from the one before, for which "@" stands.
func chain(first, step string, n int) string {
	var src strings.Builder
	fmt.Fprintf(&src, "locals {\nv0 = %s\n", first)
	for i := range n {
		fmt.Fprintf(&src, "v%d = %s\n", i+1, strings.ReplaceAll(step, "@", fmt.Sprintf("local.v%d", i)))
	}
	return src.String() + "}\n"
}

func nested(opening, inner, closing string, n int) string {
	return strings.Repeat(opening, n) + inner + strings.Repeat(closing, n)
}

func TestFilesPastABoundAreRefusedInLittleMemory(t *testing.T) {
	const deep, expands = "Nested too deeply", "Expands too far"
	const ten = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"
	var forwards strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&forwards, "v%d = local.v%d\n", i, i+1)
	}
	for name, c := range map[string]struct{ src, summary string }{
		"size":              {strings.Repeat("#", 4<<20), "File too large"},
		"brackets":          {"a = " + strings.Repeat("[", 4_000_000), deep},
		"blocks":            {strings.Repeat("a {\n", 200_000), deep},
		"negations":         {"a = " + strings.Repeat("!", 1_000_000), deep},
		"signs over lines":  {"a = {for x in y : " + strings.Repeat("-\n", 500_000), deep},
		"sums":              {"a = " + strings.Repeat("1 * 1 + ", 200_000), deep},
		"conditionals":      {"a = " + strings.Repeat("a ? b : ", 200_000), deep},
		"splats":            {"a = b" + strings.Repeat("[*]/**/", 200_000), deep},
		"interpolations":    {"a = " + strings.Repeat(`"${`, 200_000), deep},
		"heredocs":          {"a = " + strings.Repeat("<<A\n${", 200_000), deep},
		"wrong closers":     {"a = " + strings.Repeat("[)", 200_000), "Unclosed bracket"},
		"open comments":     {strings.Repeat("/* ", 400_000), "Unclosed comment"},
		"directives":        {`a = "` + strings.Repeat("%{if true}", 100_000) + `"`, "Template directive"},
		"pieces of a text":  {`a = "` + strings.Repeat("$a", 500_000) + `"`, "Text too long"},
		"digits":            {"ipv6_prefix = " + strings.Repeat("9", 1_000_000), "Number too large"},
		"exponent":          {"ipv6_prefix = 1e999999999", "Invalid number"},
		"doubling lists":    {chain("[1]", "[@, @]", 100), expands},
		"doubling objects":  {chain("1", "{ a = @, b = @ }", 100), expands},
		"doubling texts":    {chain(`"x"`, `"${@}${@}"`, 100), expands},
		"doubling escapes":  {chain(`"\""`, "jsonencode(@)", 100), expands},
		"doubling requests": {chain("user", "coalesce(@, @)", 100), "Invalid expression"},
		"loops":             {chain(nested("[for x in "+ten+" : ", "x", "]", 20), "", 0), expands},
		"empty loops":       {chain(ten, "[for x in @ : @]", 30), expands},
		"copies of a list":  {chain("["+strings.Repeat(`"p", `, 2000)+"]", "", 0) + strings.Repeat(`route "/" { policies = local.v0 }`+"\n", 1000), expands},
		"a long chain":      {"locals {\n" + forwards.String() + "v10000 = 1\n}\n", expands},
		"a cycle":           {chain("local.v50", "@", 50), "Locals form a cycle"},
	} {
		t.Run(name, func(t *testing.T) {
			src := []byte(policy() + c.src)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := dsl.Parse(src, "p.hcl")
			runtime.ReadMemStats(&after)
			only(t, err, c.summary)
			if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 128 || len(err.Error()) > 2000 {
				t.Errorf("allocated %d MiB in all, for a message of %d bytes", allocated, len(err.Error()))
			}
		})
	}
}

func TestFilesWithinTheBoundsLoad(t *testing.T) {
	for name, src := range map[string]string{
		"100 levels":     "ipv6_prefix = " + nested("(", "64", ")", 100),
		"alternatives":   "exempt_when = " + strings.Repeat(`user == "a" || `, 90) + "false",
		"a long list":    "exempt_when = contains([" + strings.Repeat(`"a-b", -1, `, 6000) + "], user)",
		"brackets aside": "# " + strings.Repeat("[", 200) + "\n/* " + strings.Repeat("(", 200) + ` */ reject { body = "\"` + strings.Repeat("{", 200) + `" }`,
		"4 MiB":          strings.Repeat("#", 4<<20-len(policy())),
	} {
		t.Run(name, func(t *testing.T) { parse(t, policy()+src) })
	}
}

func TestMistakesWithoutEndAreCutShort(t *testing.T) {
	_, err := dsl.Parse([]byte(policy()+"global = ["+strings.Repeat("nobody, ", 5000)+"]"), "p.hcl")
	if diags := diagnostics(t, err); len(diags) != 1001 || diags[1000].Summary != "Too many mistakes" {
		t.Errorf("got %d diagnostics, the last %v", len(diags), diags[len(diags)-1])
	}
}

// BenchmarkParse has ten routes for each policy. The time for a route should not grow with their number.
func BenchmarkParse(b *testing.B) {
	for _, policies := range []int{100, 1000, 4000} {
		var text strings.Builder
		for i := range policies {
			text.WriteString(strings.Replace(policy(`key = coalesce(header("X-Key"), ip)`), `"p"`, fmt.Sprintf(`"p%d"`, i), 1))
			for j := range 10 {
				fmt.Fprintf(&text, "route \"GET /s%d/r%d/:id\" { policies = [policy.p%[1]d] }\n", i, j)
			}
		}
		src := []byte(text.String())
		b.Run(fmt.Sprintf("policies=%d", policies), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := dsl.Parse(src, "large.hcl"); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*policies*10), "ns/route")
		})
	}
}
