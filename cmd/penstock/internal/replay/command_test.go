package replay

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/simulate"
	"github.com/penstock-go/penstock/cmd/penstock/internal/terminal"
)

const twoAMinute = `
global = [policy.all]
policy "all" {
  algorithm = "fixed_window"
  limit     = 2
  window    = "1m"
}`

func replay(stdin string, args ...string) (code int, stdout, stderr string) {
	var out, errs bytes.Buffer
	cmd := Command()
	cmd.SetArgs(append([]string{}, args...))
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(&out)
	cmd.SetErr(&errs)
	code = terminal.Run(cmd)
	return code, out.String(), errs.String()
}

func replayJSON(t testing.TB, stdin string, args ...string) (r simulate.Result) {
	t.Helper()
	code, stdout, stderr := replay(stdin, append(args, "--json")...)
	if err := json.Unmarshal([]byte(stdout), &r); code != 0 || err != nil {
		t.Fatalf("exit %d, %v\n%s", code, err, stderr)
	}
	return r
}

func file(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func lines(n int, user string) string {
	return strings.Repeat(fmt.Sprintf("192.0.2.1 - %s [01/Jan/2027:10:00:00 +0000] \"GET / HTTP/1.1\" 200 5\n", user), n)
}

func TestTextReport(t *testing.T) {
	code, got, _ := replay(lines(5, "-")+"junk\n"+lines(1, "ann"), file(t, "p.hcl", twoAMinute))
	const want = `6 requests, 2027-01-01 10:00:00 to 2027-01-01 10:00:00 UTC
  3   50.00%  allowed
  3   50.00%  refused

Policies
  Policy  Requests  Allowed  Delayed  Refused  Callers  Callers refused
  all            6        3        0        3        2       1 (50.00%)

Routes
  Route       Requests  Allowed  Delayed  Refused
  (no route)         6        3        0        3  all refused 3

Limits that would leave callers untouched
  Policy  Callers   Limit now     For 99%   For 99.9%     For all
  all           2  2 a minute  5 a minute  5 a minute  5 a minute

Hit hardest by all
  Caller     Refused  Delayed  Limit needed
  192.0.2.1        3        0    5 a minute
  Key: coalesce(user, ip).

1 line skipped
  standard input:6: it is not in a format that replay knows
    junk
`
	if code != 0 || got != want {
		t.Errorf("exit %d, got\n%s\nwant\n%s", code, got, want)
	}
}

func TestJSONTotals(t *testing.T) {
	_, stdout, _ := replay(lines(2, "-"), file(t, "p.hcl", twoAMinute), "-", file(t, "a.log", lines(1, "-")+"junk"), "--json")
	type totals struct{ Requests, Allowed, Refused, Skipped int }
	var got totals
	if err := json.Unmarshal([]byte(stdout), &got); err != nil || got != (totals{3, 2, 1, 1}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestMistakes(t *testing.T) {
	policy, log := file(t, "p.hcl", twoAMinute), file(t, "a.log", lines(1, "-"))
	for _, c := range []struct {
		args []string
		code int
		says string
	}{
		{nil, 2, "missing PATH"},
		{[]string{policy, log, "--field", "address=x"}, 2, `"address" is not one of`},
		{[]string{policy, log, "--field", "ip"}, 2, "VALUE=FIELD"},
		{[]string{policy, log, "--top", "-1"}, 2, "negative"},
		{[]string{policy, log, log}, 2, "given twice"},
		{[]string{policy, "-", "-"}, 2, "given twice"},
		{[]string{policy, "--html", log, "-"}, 2, "would overwrite"},
		{[]string{policy, log, "--html", filepath.Join(log, "page.html")}, 1, "page.html"},
		{[]string{policy, log, "--against", "gone.hcl"}, 1, "gone.hcl"},
		{[]string{policy, log + ".1"}, 1, "a.log.1"},
		{[]string{policy, filepath.Dir(log)}, 1, "is a folder"},
		{[]string{policy, file(t, "empty.log", "\n")}, 1, "there are no lines"},
		{[]string{policy, file(t, "other.log", `{"when":1}`)}, 1, "other.log:1: it has no time (name the field with --field time=NAME)"},
		{[]string{file(t, "bad.hcl", `policy "p" {}`), log}, 1, "bad.hcl:1"},
	} {
		if code, _, stderr := replay("", c.args...); code != c.code || !strings.Contains(stderr, c.says) {
			t.Errorf("%q: exit %d, %q; want %d, %q", c.args, code, stderr, c.code, c.says)
		}
	}
}

func TestTextFromLogsStaysText(t *testing.T) {
	policy, page := file(t, "p.hcl", twoAMinute), filepath.Join(t.TempDir(), "page.html")
	junk := "<script>\x1b[2J\u202e\xff\n"
	_, stdout, _ := replay(lines(3, `<img/src=x>\x1b[31m\n`)+junk, policy, "--html", page)
	_, _, stderr := replay(junk, policy)
	html, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{stdout, stderr, string(html)} {
		if strings.Contains(text, "\x1b") || strings.Contains(text, "\u202e") || !strings.Contains(text, `\x1b[2J\u202e\xff`) {
			t.Errorf("control characters are not escaped in\n%s", text)
		}
	}
	for text, want := range map[string]bool{
		"<script": false, "<img": false, "http:": false, "https:": false, "NaN": false, "ZgotmplZ": false,
		`user &lt;img/src=x&gt;\x1b[31m\n`: true, "1 caller needed 3": true, "the limit is 2": true, "3 requests, 0 delayed, 1 refused": true,
	} {
		if bytes.Contains(html, []byte(text)) != want {
			t.Errorf("the page has %q: %v, want %v", text, !want, want)
		}
	}
}

func TestEveryReadyPolicyReplays(t *testing.T) {
	var log strings.Builder
	if err := writeTraffic(&log, 3000); err != nil {
		t.Fatal(err)
	}
	paths, _ := filepath.Glob("../../../../policies/*.hcl")
	if len(paths) == 0 {
		t.Fatal("found no policies")
	}
	for _, path := range paths {
		if !strings.HasSuffix(path, ".test.hcl") {
			r := replayJSON(t, log.String(), path, "--html", filepath.Join(t.TempDir(), "page.html"))
			if r.Requests != 3000 || r.Allowed+r.Refused != 3000 {
				t.Errorf("%s: %+v", path, r.Counts)
			}
		}
	}
}
