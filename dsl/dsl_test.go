package dsl_test

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
	"github.com/penstock-go/penstock/dsl"
)

// policy is a whole policy "p" with some more lines in it.
func policy(lines ...string) string {
	return "policy \"p\" {\n  algorithm = \"fixed_window\"\n  limit = 5\n  window = \"1m\"\n" + strings.Join(lines, "\n") + "\n}\n"
}

func parse(t *testing.T, src string) core.Config {
	t.Helper()
	cfg, err := dsl.Parse([]byte(src), "test.hcl")
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func diagnostics(t *testing.T, err error) dsl.Diagnostics {
	t.Helper()
	diags, ok := errors.AsType[dsl.Diagnostics](err)
	if !ok {
		t.Fatalf("got the error %v, want diagnostics", err)
	}
	return diags
}

// only returns the one diagnostic of err, which must have this summary.
func only(t *testing.T, err error, summary string) dsl.Diagnostic {
	t.Helper()
	diags := diagnostics(t, err)
	if len(diags) != 1 || diags[0].Summary != summary {
		t.Fatalf("want only %q, got:\n%.2000v", summary, diags)
	}
	return diags[0]
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *core.Engine {
	t.Helper()
	engine, err := dsl.Open(path, core.WithLogger(slog.New(slog.DiscardHandler)))
	must(t, err)
	t.Cleanup(func() { engine.Close() })
	return engine
}

func TestEverySettingReachesTheConfig(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	must(t, err)
	want := core.Config{
		Disabled:       true,
		Global:         []string{"flood"},
		ExemptWhen:     core.InCIDR(core.IP(), core.List(core.Text("10.1.0.0/16"))),
		TrustedProxies: []string{"private", "unix"},
		ClientIPHeader: "Forwarded",
		IPv6Prefix:     64,
		Headers:        core.IETF12,
		MaxBody:        4096,
		Reject:         core.Reject{Status: 503, ContentType: "application/json", Body: []byte(`{"error":"slow down","wait":[1,true,null]}`)},
		Policies: []core.Policy{{
			Name: "flood", Algorithm: core.SlidingWindow{Limit: 1000, Window: time.Minute, Segments: 12},
			Key: core.IP(), BeforeAuth: true, Mode: core.Shadow, Scope: core.Instance, MaxKeys: 500, Advertise: core.AdvertiseNever,
		}, {
			Name: "api", Algorithm: core.TokenBucket{Refill: 10, Period: 10 * time.Second},
			LimitFrom: core.Number(core.Claim("limit"), core.Int(50)), Estimate: core.Int(100), OnStoreError: core.FailReject,
			Tiers: []core.Tier{
				{Name: "premium", When: core.Equal(core.Claim("plan"), core.Text("premium")), Limit: core.Int(600), Refill: 100},
				{Name: "staff", When: core.Contains(core.Claim("roles"), core.Text("staff")), Exempt: true},
			},
		}, {
			Name: "login", Algorithm: core.FixedWindow{Limit: 5, Calendar: core.Day, Timezone: berlin},
			Key: core.List(core.IP(), core.Lower(core.Body("email"))), When: core.Equal(core.Method(), core.Text("POST")),
			Cost: core.Int(2), CountStatus: []string{"401", "5xx"}, Ban: []time.Duration{15 * time.Minute, 24 * time.Hour},
			Advertise: core.AdvertiseAlways, Reject: core.Reject{Body: []byte{}},
		}, {
			Name: "exports", Algorithm: core.Concurrency{Limit: 5}, Key: core.Everyone(),
			Queue: core.Queue{Limit: 20, Order: core.NewestFirst, Timeout: 30 * time.Second},
		}},
		Routes: []core.Route{
			{Pattern: "/api/*", Policies: []string{"api"}},
			{Pattern: "GET /api/export", Policies: []string{"api", "exports"}, Inherit: true, Cost: core.Int(10)},
			{Pattern: "/api/free", Policies: []string{}},
			{Pattern: "GET /health", Exempt: true},
		},
	}
	got, err := dsl.Load("testdata/everything.hcl")
	must(t, err)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestOrdinarySpellings(t *testing.T) {
	clean, err := os.ReadFile("testdata/everything.hcl")
	must(t, err)
	want := parse(t, string(clean))
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(string(clean)) }
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(string(clean))) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, src := range map[string]string{
		"byte order mark":   "\ufeff" + string(clean),
		"UTF-16":            string(wide),
		"CRLF":              replace("\n", "\r\n"),
		"CR":                replace("\n", "\r"),
		"tabs":              replace("  ", "\t"),
		"no-break spaces":   replace("  ", "\u00a0 "),
		"no last newline":   strings.TrimSpace(string(clean)),
		"words":             replace("token_bucket", "Token-Bucket", "newest_first", "NewestFirst", "ietf-12", "IETF_12", `"day"`, `"Day"`),
		"quoted numbers":    replace("= 1000", `= "1000"`, "= 600", `= " 600 "`, "50)", `"50")`, "401", `"401"`, "= 12", `= "12"`),
		"quoted booleans":   replace("= true", `= "true"`, "= false", `= "False"`),
		"names of policies": replace("policy.api", `"api"`, "policy.exports", `policy["exports"]`),
		"lists of one":      replace("[policy.flood]", "policy.flood", `["10.1.0.0/16"]`, `"10.1.0.0/16"`),
		"durations":         replace(`"1m"`, `"1 minute"`, `"15m"`, `"15 min"`, `"30s"`, `"00:00:30"`, `"1d"`, `"24H"`),
		"bare labels":       replace(`policy "api"`, "policy api"),
		"arithmetic":        replace("= 1000", "= 10 * 100", "4096", "4 * 1024", "= 600", "= 6e2"),
	} {
		t.Run(name, func(t *testing.T) {
			if src == string(clean) {
				t.Fatal("this variant changes nothing")
			}
			if got := parse(t, src); !reflect.DeepEqual(got, want) {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
		})
	}
}

func TestHeredocIsTheSameWithAnyLineEnd(t *testing.T) {
	src := policy() + "reject {\n  body = <<-EOT\n    [[ \"Slow\" $${down} 100%\n    ${1 + 1} /*\n  EOT\n}"
	for _, end := range []string{"\n", "\r\n"} {
		if got := string(parse(t, strings.ReplaceAll(src, "\n", end)).Reject.Body); got != "[[ \"Slow\" ${down} 100%\n2 /*\n" {
			t.Errorf("with %q the body is %q", end, got)
		}
	}
}

func TestFolderMergesItsPolicyFiles(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "a.hcl"), `route "/*" { policies = [policy.p] }`+"\nipv6_prefix = local.prefix")
	write(t, filepath.Join(dir, "b.HCL"), policy()+"locals { prefix = 48 }")
	for _, skipped := range []string{"a.test.hcl", ".hidden.hcl", "a.hcl~", "notes.txt", "..data/a.hcl", "old.hcl/a.hcl"} {
		write(t, filepath.Join(dir, skipped), "not a policy file")
	}
	if cfg := open(t, dir).Config(); len(cfg.Policies) != 1 || len(cfg.Routes) != 1 || cfg.IPv6Prefix != 48 {
		t.Errorf("got %+v", cfg)
	}

	again := write(t, filepath.Join(dir, "c.hcl"), "ipv6_prefix = 64\nlocals { prefix = 64 }\n"+policy())
	_, err := dsl.Load(dir)
	diags := diagnostics(t, err)
	if len(diags) != 3 || slices.ContainsFunc(diags, func(d dsl.Diagnostic) bool { return d.File != again }) || !strings.Contains(diags[0].Detail, "a.hcl:2") {
		t.Errorf("want three duplicates in c.hcl, got:\n%v", diags)
	}
}

func TestNothingToRead(t *testing.T) {
	_, err := dsl.Open(filepath.Join(t.TempDir(), "missing.hcl"))
	only(t, err, "Cannot read the file")
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%v is not fs.ErrNotExist", err)
	}
	_, err = dsl.Open(t.TempDir())
	only(t, err, "No policy file")
}

func TestProblemsOfTheEngineHaveTheirLine(t *testing.T) {
	path := write(t, filepath.Join(t.TempDir(), "p.hcl"), strings.Replace(policy(), "1m", "7d", 1))
	_, err := dsl.Open(path)
	if d := only(t, err, "Quota without a store"); d.Line != 4 {
		t.Errorf("got line %d, want 4", d.Line)
	}

	engine := open(t, write(t, path, policy()))
	_, err = driver.NewMount(engine, driver.MountConfig{})
	must(t, err)
	err = dsl.Reload(engine, write(t, path, policy("key = [ip, user]")+"global = [policy.p]"))
	for _, err := range []error{err, engine.Metrics().Reloads.LastErr} {
		if d := only(t, err, "Identity needed"); d.Line != 5 || d.Column != 12 {
			t.Errorf("got %d:%d, want 5:12", d.Line, d.Column)
		}
	}
	must(t, dsl.Reload(engine, write(t, path, policy("key = ip"))))
	if key := engine.Config().Policies[0].Key.String(); key != "ip" {
		t.Errorf("after a good reload the key is %q", key)
	}
}

func TestLocate(t *testing.T) {
	doc, err := dsl.Read(write(t, filepath.Join(t.TempDir(), "p.hcl"), policy(`ban = ["1m", "1h"]`)))
	must(t, err)
	for field, want := range map[string][2]int{
		"":                        {0, 0},
		"trusted_proxies":         {0, 0},
		"policy[0].name":          {1, 8},
		"policy[0].limit":         {3, 11},
		"policy[0].ban[1]":        {5, 14},
		"policy[0].queue.timeout": {1, 1},
	} {
		d := only(t, doc.Locate([]core.Problem{{Field: field, Summary: "Warning"}}), "Warning")
		if got := [2]int{d.Line, d.Column}; got != want {
			t.Errorf("%q is at %v, want %v", field, got, want)
		}
	}
}

func TestFormat(t *testing.T) {
	got, err := dsl.Format([]byte("\ufeffscenario \"s\" {\r\n# why\r\nstart=\"x\"\r\n\trepeat   = 1+2\r\n}"), "a.test.hcl")
	if want := "scenario \"s\" {\n  # why\n  start  = \"x\"\n  repeat = 1 + 2\n}\n"; err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	_, err = dsl.Format([]byte("window = 1m\n"), "a.hcl")
	only(t, err, "Duration without quotes")
}
