package prommetrics_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/core"
)

// dashboard is the part of Grafana's model that holds queries.
type dashboard struct {
	Templating struct {
		List []struct{ Type, Query string }
	}
	Panels []struct {
		Title   string
		Targets []struct{ Expr string }
	}
}

// asGrafanaSends fills in the dashboard's variables, with "All" chosen in each.
var asGrafanaSends = strings.NewReplacer("$job", ".*", "$instance", ".*", "$policy", ".*", "$__rate_interval", "30s", "$__range", "3h")

// prometheusServer is the address of a real Prometheus.
type prometheusServer string

func startPrometheus(t *testing.T, target string) prometheusServer {
	requireTool(t, "prometheus")
	folder := t.TempDir()
	config := filepath.Join(folder, "prometheus.yml")
	text := fmt.Sprintf("scrape_configs: [{job_name: shop, scrape_interval: 200ms, static_configs: [{targets: [%q]}]}]", target)
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	address := listener.Addr().String()
	listener.Close()
	cmd := exec.CommandContext(t.Context(), "prometheus", "--config.file", config, "--storage.tsdb.path", folder, "--web.listen-address", address)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it by then
	return prometheusServer(address)
}

// highest returns the highest value that a query finds.
func (p prometheusServer) highest(query string) (float64, error) {
	response, err := http.PostForm("http://"+string(p)+"/api/v1/query", url.Values{"query": {asGrafanaSends.Replace(query)}})
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct{ Result []struct{ Value [2]any } }
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return 0, err
	}
	highest := math.Inf(-1)
	for _, sample := range answer.Data.Result {
		if value := must(strconv.ParseFloat(sample.Value[1].(string), 64)); value > highest {
			highest = value
		}
	}
	if math.IsInf(highest, 0) {
		return 0, fmt.Errorf("no number was found. %s", answer.Error)
	}
	return highest, nil
}

// busyService serves metrics, and before each scrape does everything that the dashboard shows.
func busyService(t *testing.T) *httptest.Server {
	byName := func(p core.Policy) core.Policy {
		p.When, p.Key = core.Equal(core.Query("policy"), core.Text(p.Name)), core.Query("caller")
		return p
	}
	banning, shadow, strict, small, paced := perMinute("banning", 1), perMinute("shadow", 1), perMinute("strict", 1), perMinute("small", 5), exports
	banning.Ban, shadow.Mode, strict.OnStoreError, small.MaxKeys = []time.Duration{time.Hour}, core.Shadow, "reject", 1
	paced.Name, paced.Algorithm = "paced", core.TokenBucket{Limit: 1, Refill: 1, Period: 20 * time.Millisecond}
	adaptive := core.Policy{Name: "adaptive", Algorithm: core.Concurrency{Limit: 100, Adaptive: &core.Adaptive{}}}
	policies := []core.Policy{byName(adaptive), byName(banning), byName(shadow), byName(strict), byName(small), byName(paced), byName(exports)}
	r := newRig(t, policies, core.WithStore(brokenStore{}))
	if r.engine.Reload(global([]core.Policy{perMinute("negative", -1)})) == nil {
		t.Fatal("the reload did not fail")
	}

	// One export runs until the test ends, and another waits for it.
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	endless := httplimit.Middleware(r.engine)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	for range 2 {
		running.Go(func() {
			endless.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/?policy=exports", nil))
		})
	}
	metrics := promhttp.HandlerFor(r.registry, promhttp.HandlerOpts{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		for _, policy := range []string{"banning", "shadow", "strict", "small", "paced"} {
			r.send(2, fmt.Sprintf("/?policy=%s&caller=%d", policy, time.Now().UnixNano()))
		}
		metrics.ServeHTTP(w, request)
	}))
	t.Cleanup(server.Close)
	return server
}

func TestEveryQueryOfTheDashboardFindsData(t *testing.T) {
	var d dashboard
	if err := json.Unmarshal(must(os.ReadFile("dashboard.json")), &d); err != nil || len(d.Panels) == 0 {
		t.Fatalf("%d panels, %v", len(d.Panels), err)
	}
	server := startPrometheus(t, busyService(t).Listener.Addr().String())
	deadline := time.Now().Add(time.Minute)
	await := func(title, query string, holds func(float64) bool) {
		for {
			value, err := server.highest(query)
			if err == nil && holds(value) {
				return
			}
			if time.Now().After(deadline) {
				t.Errorf("%s: %s\ngives %v, %v", title, query, value, err)
				return
			}
			time.Sleep(100 * time.Millisecond)
		}
	}
	positive := func(value float64) bool { return value > 0 }
	known := map[string]func(float64) bool{
		"Highest share refused":          func(value float64) bool { return math.Abs(value-0.5) < 0.05 }, // the second of two requests
		"Instances with a failing store": func(value float64) bool { return value == 1 },
		"Instances with a failed reload": func(value float64) bool { return value == 1 },
		"At max_keys":                    func(float64) bool { return true }, // a key is either evicted or overflows
	}
	for _, panel := range d.Panels {
		holds, isKnown := known[panel.Title]
		if !isKnown {
			holds = positive
		}
		for _, target := range panel.Targets {
			await(panel.Title, target.Expr, holds)
		}
	}
	labelValues := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	for _, variable := range d.Templating.List {
		if variable.Type == "query" {
			await("a variable", labelValues.ReplaceAllString(variable.Query, `count by ($2) ($1) unless count($1)`), positive)
		}
	}
}
