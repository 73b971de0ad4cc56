package scenario_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/dsl"
	"github.com/penstock-go/penstock/dsl/scenario"
)

func TestPassingScenarios(t *testing.T) { scenario.Run(t, "testdata") }

func write(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// sandbox is a folder with the policy files of testdata, and no scenarios.
func sandbox(t testing.TB) string {
	dir := t.TempDir()
	for _, name := range []string{"site.hcl", "next.hcl"} {
		write(t, filepath.Join(dir, name), readFile(t, "testdata/"+name))
	}
	return dir
}

func readFile(t testing.TB, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// play returns the mistakes of a scenario file for site.hcl, or else the failures of its scenarios.
func play(t testing.TB, dir, text string) (found dsl.Diagnostics, loaded bool) {
	scenarios, err := scenario.Load(write(t, filepath.Join(dir, "site.test.hcl"), text))
	found, _ = errors.AsType[dsl.Diagnostics](err)
	for _, s := range scenarios {
		failures, _ := errors.AsType[dsl.Diagnostics](s.Run())
		found = append(found, failures...)
	}
	return found, err == nil
}

// expectMarked checks that the lines which end in "#! text" get a diagnostic with that text, and no others get one.
func expectMarked(t *testing.T, text string, wantLoaded bool) {
	t.Helper()
	found, loaded := play(t, sandbox(t), text)
	if loaded != wantLoaded {
		t.Fatalf("loaded = %t:\n%v", loaded, found)
	}
	got := make(map[int]string)
	for _, d := range found {
		if got[d.Line] != "" || d.Line == 0 {
			t.Errorf("one too many:\n%v", d)
		}
		got[d.Line] = d.Summary + ": " + d.Detail
	}
	for i, line := range strings.Split(text, "\n") {
		_, want, marked := strings.Cut(line, "#! ")
		if marked != (got[i+1] != "") || !strings.Contains(got[i+1], want) {
			t.Errorf("line %d: %s\n got: %s", i+1, strings.TrimSpace(line), got[i+1])
		}
	}
}

func TestEveryExpectationCanFail(t *testing.T) {
	expectMarked(t, `
scenario "wrong" {
  request "/api/a" {
    repeat = 3
    expect = {
      allowed        = 3                #! allowed: got 2, want 3. In this step: 2 allowed, 1 refused by api (limit_reached).
      refused        = 0                #! refused: got 1, want 0
      failed         = 1                #! failed: got 0, want 1
      queued         = 1                #! queued: got 0, want 1
      running        = 1                #! running: got 0, want 1
      by             = []               #! by: got [api], want []
      shadow_refused = { trial = 0 }    #! shadow_refused.trial: got 2, want 0
      status         = 200              #! status: got 429, want 200
      headers        = { Retry-After = "" } #! Retry-After: got "60", want ""
      waited         = "1s"             #! waited: got 0s, want 1s
      counted_by     = ["api"]          #! got [api, flood, trial], want [api]
      tier           = { api = "big" }  #! tier.api: got "", want "big"
      remaining      = { login = 5 }    #! got a request that the policy did not count
      retry_after    = "59s"            #! retry_after: got 1m0s, want 59s
      reason         = "banned"         #! reason: got limit_reached, want banned
    }
  }
  request "/api/a" { expect = { allowed = 1 } } # not reached
}
scenario "no refusal" {
  request "/health" { expect = { retry_after = "none" } } #! got no refusal, want none. In this step: 1 allowed; no policy counted
}
scenario "an unnoticed 415" {
  request "POST /login" { #! answered with 415
    body   = "email=a"
    expect = { refused = 0 }
  }
}
scenario "too few" {
  request "/export" { hold = "a" }
  finish "a" { #! running: got 1, want at least 2
    count  = 2
    expect = { running = 0 }
  }
}
scenario "backwards" {
  advance { to = "2026-01-01T00:00:00Z" } #! stands at 2027-01-01T00:00:00Z already
  request "/" { expect = { allowed = 1 } }
}
scenario "too far" {
  advance { by = "100000d" } #! Time runs out
  request "/" { expect = { allowed = 1 } }
}
scenario "nothing to settle" {
  request "/api/a" {
    settle = { api = 1 } #! has no estimate
    expect = { allowed = 1 }
  }
}
scenario "a later repeat" {
  request "/" {
    ip     = "192.0.2.${n}" #! "192.0.2.256" is not an address
    repeat = 300
    expect = { allowed = 300 }
  }
}`, true)
}

func TestMistakes(t *testing.T) {
	expectMarked(t, `
caller "ann" {
  ip     = "192.0.2"  #! Invalid address
  claims = "premium"  #! must be an object
  name   = "ann"      #! A caller has no "name"
}
policy "p" {}  #! belongs in the policy file
request "/" {} #! belongs directly inside a scenario
scenario {}    #! Wrong labels
scenario "idle" { #! could never fail
  request "/" {}
}
scenario "idle" { #! Duplicate scenario
  start = "2027-01-01" #! Invalid time
  caller "ann" {}      #! Duplicate caller
  reqest "/" {}        #! Did you mean "request"?
  request "GET api" {} #! Invalid request
  request "/" {
    from    = caller.anne    #! Did you mean "ann"?
    user    = ann            #! Write a text in quotes: "ann"
    repeat  = 0              #! from 1 to 1000000
    every   = 60             #! has no unit
    handler = "error"        #! a whole number
    settle  = { token = 1 }  #! Did you mean "tokens"?
    reset   = ["nothing"]    #! Choose from
    hold    = true           #! Give it a name
    headers = { "A B" = 1 }  #! Invalid header name
    json    = "{}"           #! use body
    form    = { a = 1 }      #! either json or form
    expect {}                #! with an equals sign
  }
  request "/" {
    every  = "1s"                  #! Every without repeat
    json   = [for x in [1] : x]    #! no for expressions
    expect = {}                    #! could never fail
  }
  request "/" {
    repeat = n #! The only variable
    expect = {
      allowd      = 1        #! Did you mean "allowed"?
      refused     = 1.5      #! a whole number
      queued      = null     #! a whole number
      running     = 1
      running     = 2        #! stands twice
      retry_after = "1.5s"   #! whole seconds
      reason      = "full"   #! Unknown reason
      headers     = 1        #! must be an object
    }
  }
  advance {}             #! Say how far
  advance { by = 15m }   #! Duration without quotes
  finish "exports" {}    #! Unknown hold
  reload "missing.hcl" {} #! No policy file
}`, false)
}

func TestNothingToRunIsAnError(t *testing.T) {
	dir := sandbox(t)
	write(t, filepath.Join(dir, ".hidden", "a.test.hcl"), "")
	for _, path := range []string{dir, filepath.Join(dir, "site.hcl"), filepath.Join(dir, "missing")} {
		if files, err := scenario.Find(path); err == nil {
			t.Errorf("Find(%s) = %q, want an error", path, files)
		}
	}
	if found, _ := play(t, dir, "# to do\n"); len(found) != 1 || found[0].Summary != "No scenarios" {
		t.Errorf("an empty file gave %v", found)
	}
}

func TestTarget(t *testing.T) {
	dir := t.TempDir()
	policy, route, _ := strings.Cut(readFile(t, "testdata/next.hcl"), "route")
	write(t, filepath.Join(dir, "policies.hcl"), policy)
	write(t, filepath.Join(dir, "routes.hcl"), "route"+route)
	const text = "scenario \"s\" {\n request \"/export\" { expect = { counted_by = [\"exports\"] } }\n}"
	if found, _ := play(t, dir, text); len(found) != 1 || !strings.Contains(found[0].Detail, "target =") {
		t.Errorf("with no namesake: %v", found)
	}
	if found, _ := play(t, dir, "target = \"routes.hcl\"\n"+text); len(found) == 0 || filepath.Base(found[0].File) != "routes.hcl" {
		t.Errorf("with a broken target: %v", found)
	}
	if found, _ := play(t, dir, "target = \".\"\n"+text); len(found) > 0 {
		t.Error(found)
	}
}

func TestFileAsWindowsSavesIt(t *testing.T) {
	text := "\ufeff" + strings.ReplaceAll(strings.TrimSpace(readFile(t, "testdata/site.test.hcl")), "\n", "\r\n")
	dir := sandbox(t)
	write(t, filepath.Join(dir, "site.test.HCL"), text)
	scenario.Run(t, dir)
}

func TestNewRequest(t *testing.T) {
	for line, want := range map[string]string{
		"/a":                          "GET example.com /a ",
		" post  /a%2/../b?q=1?2 ":     "POST example.com /a%2/../b q=1?2",
		"GET //a HTTP/1.1":            "GET example.com //a ",
		"https://shop.example:8443?q": "GET shop.example:8443 / q",
		"":                            "", "GET": "", "GET a": "", "GET /a b": "", "GET,POST /a": "",
	} {
		got := ""
		if r, err := scenario.NewRequest(line); err == nil {
			path, _ := r.Path()
			got = fmt.Sprint(r.Method(), " ", r.Host(), " ", path, " ", r.Query())
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

// Each scenario file in the manual tests the policy file shown last before it.
func TestManual(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	guides, _ := filepath.Glob("../../docs/*/*.md")
	files := 0
	for _, page := range append(pages, guides...) {
		dir := t.TempDir()
		for _, block := range regexp.MustCompile("(?s)```hcl\n(.*?)```").FindAllStringSubmatch(readFile(t, page), -1) {
			if !strings.Contains(block[1], `scenario "`) {
				write(t, filepath.Join(dir, "site.hcl"), block[1])
			} else if found, _ := play(t, dir, block[1]); len(found) > 0 {
				t.Errorf("%s: %v", page, found)
			} else {
				files++
			}
		}
	}
	if files == 0 {
		t.Error("no scenario of the manual passed")
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(readFile(f, "testdata/site.test.hcl"))
	f.Add("scenario \"s\" {\nrequest \"/\" {\nfrom = caller[\"a\"]\nclaims = null\nuser = n / 0\nexpect = { (n) = 1 }\n}\n}")
	dir := sandbox(f)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "target") || strings.Contains(text, "reload \"/") {
			t.Skip("it could name any file")
		}
		scenarios, err := scenario.Load(write(t, filepath.Join(dir, "site.test.hcl"), text))
		if (err == nil) == (len(scenarios) == 0) {
			t.Errorf("%d scenarios, and the error %v", len(scenarios), err)
		}
	})
}
