package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/cmd/penstock/internal/terminal"
)

const site = `trusted_proxies = ["10.0.0.0/8"]
global          = [policy.flood]

policy "flood" {
  algorithm = "sliding_window"
  limit     = 1000
  window    = "1m"
  key       = ip
}

policy "api" {
  algorithm = "token_bucket"
  limit     = 50
  refill    = 10
  period    = "10s"

  tier "staff" {
    when   = contains(claim("roles"), "staff")
    exempt = true
  }

  tier "premium" {
    when   = claim("plan") == "premium"
    limit  = 600
    refill = 100
  }
}

policy "login" {
  algorithm = "fixed_window"
  limit     = 5
  calendar  = "month"
  timezone  = "Asia/Tokyo"
  key       = [ip, lower(body("email"))]
}

route "/*" { policies = [policy.api] }
route "POST /login" { policies = [policy.login] }
route "/health" { exempt = true }
`

const unbound = "policy \"spare\" {\n  algorithm = \"concurrency\"\n  limit     = 1\n  key       = ip\n}\n"

type outcome struct {
	t    testing.TB
	code int
	// out is standard output; all has standard error too.
	out, all string
}

func penstock(t testing.TB, stdin string, args ...string) outcome {
	var stdout, stderr strings.Builder
	cmd := root()
	cmd.SetArgs(args)
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(&stdout)
	cmd.SetErr(&stderr)
	code := terminal.Run(cmd)
	return outcome{t, code, stdout.String(), stdout.String() + stderr.String()}
}

// is checks the exit code and that each text was printed, however it was spaced.
func (o outcome) is(code int, texts ...string) outcome {
	o.t.Helper()
	if o.code != code || strings.Contains(o.all, "\x1b") {
		o.t.Errorf("exit code %d, want %d and no escape codes:\n%s", o.code, code, o.all)
	}
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(o.all), " "), text) {
			o.t.Errorf("no %q in:\n%s", text, o.all)
		}
	}
	if strings.HasPrefix(o.out, "{") && !json.Valid([]byte(o.out)) {
		o.t.Errorf("invalid JSON:\n%s", o.out)
	}
	return o
}

// inFolder runs the test in a new folder with the given files, as name and text in turn.
func inFolder(t testing.TB, files ...string) {
	t.Chdir(t.TempDir())
	for i := 0; i < len(files); i += 2 {
		must(t, os.WriteFile(files[i], []byte(files[i+1]), 0o640))
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contents(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func TestUsage(t *testing.T) {
	inFolder(t, "site.hcl", site)
	for args, want := range map[string]string{
		"chekc":                            "Did you mean this? check",
		"check":                            "missing PATH",
		"check --strcit site.hcl":          "unknown flag",
		"explain site.hcl GET / x":         `unexpected argument "x"`,
		"explain site.hcl login":           "not a method and a path",
		"explain site.hcl --user ann":      "add one after PATH",
		"explain site.hcl / --ip 1.2.3":    "not an address",
		"explain site.hcl / --claim plan":  "name=value",
		"explain site.hcl / --header X-Id": "Name: value",
		"fmt - site.hcl":                   "no other PATH",
		"test site.hcl --run (":            "--run",
	} {
		penstock(t, "", strings.Fields(args)...).is(terminal.ExitUsage, want, "--help' for usage")
	}
	for _, verb := range []string{"check", "fmt", "explain", "test"} {
		penstock(t, "", verb, "missing.hcl").is(terminal.ExitFailed, "missing.hcl")
		penstock(t, "", verb, t.TempDir()).is(terminal.ExitFailed, ".hcl")
	}
	for _, verb := range root().Commands() {
		penstock(t, "", verb.Name(), "--help").is(0, "Examples: ")
	}
	penstock(t, "", "__complete", "check", "").is(0, "hcl")
	penstock(t, "", "--version").is(0, "penstock version ")
}

func TestReadyPolicies(t *testing.T) {
	files, err := filepath.Glob("../../policies/*.hcl")
	must(t, err)
	penstock(t, "", append([]string{"check", "--strict"}, files...)...).is(0, "0 warnings")
	penstock(t, "", "fmt", "--check", "../../policies").is(0)
}

func TestCheck(t *testing.T) {
	accepted := "# penstock:allow dropped-policy, unbound-policy: the mailer uses it\n# More words.\n" + unbound + site
	inFolder(t, "site.hcl", site, "warn.hcl", unbound+site, "bad.hcl", strings.ReplaceAll(site, "limit ", "limt "),
		"above.hcl", "\ufeff"+strings.ReplaceAll(accepted, "\n", "\r\n"),
		"beside.hcl", strings.Replace(unbound, "{", "{ # penstock:allow unbound-policy", 1)+site,
		"other.hcl", "# penstock:allow dropped-policy\n"+unbound+site,
		"apart.hcl", "# penstock:allow unbound-policy\n"+site+unbound)
	penstock(t, "", "check", "--strict", "site.hcl").is(0, "ok: 3 policies, 3 routes, 0 warnings")
	penstock(t, "", "check", "warn.hcl").is(0, "warning[unbound-policy]: warn.hcl:1:8")
	penstock(t, "", "check", "--strict", "--json", "warn.hcl").is(1, `"ok": false`, `"errors": []`, `"name": "unbound-policy", "file": "warn.hcl", "line": 1`)
	penstock(t, "", "check", "bad.hcl", "site.hcl").is(1, "error: bad.hcl:6:3", "error: bad.hcl:13:3")
	penstock(t, "", "check", "--json", "bad.hcl").is(1, `"line": 6`)
	penstock(t, "", "check", "--strict", "above.hcl", "beside.hcl").is(0)
	penstock(t, "", "check", "--strict", "other.hcl", "apart.hcl").is(1, "2 warnings")
}

func TestFormat(t *testing.T) {
	messy := regexp.MustCompile(` +=`).ReplaceAllString(site, " =")
	const broken = "policy   \"p\" {\n limit=1\n"
	inFolder(t, "a.hcl", messy, "a.test.hcl", "scenario   \"s\" {}", "broken.hcl", broken, "target.txt", messy, "locked.hcl", messy)
	must(t, os.Symlink("target.txt", "link.hcl"))
	must(t, os.Chmod("locked.hcl", 0o440))
	before, err := os.Stat("a.hcl")
	must(t, err)

	penstock(t, "", "fmt", "--check", "--json", "a.hcl").is(1, `"changed": [ "a.hcl" ]`)
	if contents(t, "a.hcl") != messy {
		t.Error("--check changed the file")
	}
	penstock(t, "", "fmt", ".").is(1, "a.hcl a.test.hcl link.hcl", "broken.hcl:1:", "read-only")
	for path, want := range map[string]string{"a.hcl": site, "target.txt": site, "broken.hcl": broken, "locked.hcl": messy} {
		if got := contents(t, path); got != want {
			t.Errorf("%s holds:\n%s", path, got)
		}
	}
	after, err := os.Stat("a.hcl")
	must(t, err)
	if left, _ := filepath.Glob("*"); after.Mode() != before.Mode() || len(left) != 6 {
		t.Errorf("mode %v, and the files %q", after.Mode(), left)
	}
	penstock(t, "", "fmt", "--check", "a.hcl", "a.test.hcl").is(0)
	penstock(t, messy, "fmt", "--check", "-").is(1)
	if got := penstock(t, messy, "fmt", "-").is(0).out; got != site {
		t.Errorf("standard output:\n%s", got)
	}
}

func TestExplain(t *testing.T) {
	inFolder(t, "site.hcl", site)
	explain := func(args ...string) outcome {
		return penstock(t, "", append([]string{"explain", "site.hcl"}, args...)...)
	}
	explain().is(0, "1000 per sliding minute, for each ip", "a burst of 600, then 100 per 10 seconds", "5 per calendar month (Asia/Tokyo)", "/health exempt")
	explain("--json").is(0, `"key": "coalesce(user, ip)"`)
	explain("GET /x", "--user", "a\x1b[2J", "--claim", "plan=premium").is(0, "not staff", `premium, as claim("plan") == "premium"`, "a burst of 600", `user = "a\x1b[2J"`)
	explain("/x", "--claim", "roles=dev", "--claim", "roles=staff").is(0, "the tier is exempt")
	explain("POST", "/login", "--body", `{"email": "Ann@x"}`).is(0, "/* replaced by the narrower POST /login", `body("email") = "ann@x"`)
	explain("POST /login", "--body", "email=a&email=b", "--json").is(0, `"fail_status": 400`, `"counted": false`)
	explain("/health").is(0, "frees it from global too", "No policy limits")
	explain("/HEALTH").is(0, "does not exempt", "Policy api")
	explain("/x", "-H", "x-forwarded-for: 203.0.113.9").is(0, "from 192.0.2.1", "trusted_proxies")
	explain("/x", "--ip", "10.0.0.2", "-H", "X-Forwarded-For: 2001:db8::1", "--json").is(0, `"client": "2001:db8::1"`, `"text": "2001:db8::/56"`, `"limit": 50`)
}

func TestTest(t *testing.T) {
	inFolder(t, "site.hcl", site, "site.test.hcl", `scenario "right" {
  request "/health" { expect = { allowed = 1 } }
}
scenario "wrong" {
  request "/health" { expect = { allowed = 2 } }
}`)
	penstock(t, "", "test", "site.hcl", "site.test.hcl", ".").is(1, "ok right FAIL wrong", "site.test.hcl:5:44", "got 1, want 2", "1 passed, 1 failed")
	penstock(t, "", "test", ".", "--json").is(1, `"passed": 1, "failed": 1`, `"line": 5`)
	penstock(t, "", "test", ".", "--run", "^r").is(0, "1 passed, 0 failed")
	penstock(t, "", "test", ".", "--run", "nothing").is(2, "no scenario's name matches")
}

// The manual's console blocks are what the command prints for its policy file.
func TestManual(t *testing.T) {
	manual := contents(t, "../../docs/command.md")
	inFolder(t, "shop.hcl", regexp.MustCompile("(?s)```hcl\n(.*?)```").FindStringSubmatch(manual)[1])
	examples := regexp.MustCompile("(?s)```console\n\\$ penstock (.*?)\n(.*?)```").FindAllStringSubmatch(manual, -1)
	if len(examples) == 0 {
		t.Error("the manual has no examples")
	}
	for _, example := range examples {
		if got := penstock(t, "", strings.Fields(example[1])...).all; got != example[2] {
			t.Errorf("penstock %s prints:\n%s", example[1], got)
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	for _, policies := range []int{100, 1000} {
		b.Run(fmt.Sprintf("%d-policies-%d-routes", policies, 10*policies), func(b *testing.B) {
			inFolder(b, "big.hcl", largeFile(policies))
			for b.Loop() {
				penstock(b, "", "check", "big.hcl").is(0, fmt.Sprintf("%d routes, %d warnings", 10*policies, policies/10))
			}
		})
	}
}

// largeFile has ten routes for each policy, nested and crossing, and a warning for every tenth.
func largeFile(policies int) string {
	var file strings.Builder
	for i := range policies {
		fmt.Fprintf(&file, `policy "p%d" {
  algorithm = "fixed_window"
  limit     = 100
  window    = "1m"

  tier "premium" {
    when  = claim("plan") == "premium"
    limit = 1000
  }
}
route "/s%[1]d/*" { policies = [policy.p%[1]d] }
route "/s%[1]d/health" { exempt = true }
route "/:tenant/r%[1]d/:id" { policies = [policy.p%[1]d] }
`, i)
		for j := range 7 {
			policy := i
			if j == 0 && i%10 == 0 {
				policy++
			}
			fmt.Fprintf(&file, "route \"GET /s%d/items%d/:id\" { policies = [policy.p%d] }\n", i, j, policy)
		}
	}
	return file.String()
}
