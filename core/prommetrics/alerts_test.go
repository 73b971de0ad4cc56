package prommetrics_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/core"
)

// requireTool skips the test if one of Prometheus's programs is missing.
func requireTool(t *testing.T, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		if os.Getenv("PENSTOCK_REQUIRE_TOOLS") == "1" {
			t.Fatal(err)
		}
		t.Skip(name + " is not on PATH")
	}
}

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	requireTool(t, "promtool")
	cmd := exec.CommandContext(t.Context(), "promtool", args...)
	cmd.Stdin = strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

func TestAlertRulesAreValid(t *testing.T) {
	promtool(t, "", "check", "rules", "--lint-fatal", "alerts.yml")
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	promtool(t, "", "test", "rules", "testdata/alerts_test.yml")
}

// everything is a scrape in which every metric appears.
func everything(t *testing.T) string {
	adaptive := core.Policy{Name: "adaptive", Algorithm: core.Concurrency{Limit: 100, Adaptive: &core.Adaptive{}}, Key: core.Everyone()}
	r := newRig(t, []core.Policy{exports, adaptive}, core.WithStore(brokenStore{}))
	r.reload(exports, adaptive)
	return r.scrape()
}

func TestNamesFollowPrometheusConventions(t *testing.T) {
	promtool(t, everything(t), "check", "metrics")
}

func TestAlertsAndManualNameRealMetrics(t *testing.T) {
	scrape, name := everything(t), regexp.MustCompile(`penstock_\w+`)
	manual := string(must(os.ReadFile("../../docs/operations.md")))
	for _, metric := range name.FindAllString(string(must(os.ReadFile("alerts.yml")))+manual, -1) {
		if !regexp.MustCompile(`\b` + metric + `\b`).MatchString(scrape) {
			t.Errorf("%s is not exported", metric)
		}
	}
	for _, match := range regexp.MustCompile(`# TYPE (\w+)`).FindAllStringSubmatch(scrape, -1) {
		if !strings.Contains(manual, "`"+match[1]+"`") {
			t.Errorf("%s is not in the manual", match[1])
		}
	}
}
