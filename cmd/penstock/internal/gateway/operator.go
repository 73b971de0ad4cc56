package gateway

import (
	"encoding/json"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/penstock-go/penstock/cmd/penstock/internal/gateway/proxy"
	"github.com/penstock-go/penstock/core/admin"
	"github.com/penstock-go/penstock/core/prommetrics"
)

const shortestAdminToken = 16

// openOperator makes the handler of the second listener. Only the page shows callers or changes anything, so only it needs the token.
func (g *gateway) openOperator() error {
	if g.adminListen == "" {
		return nil
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(prommetrics.New(g.engine), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	page, err := g.operatorPage()
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", g.health)
	mux.Handle("/", page)
	g.operator = mux
	return nil
}

func (g *gateway) operatorPage() (http.Handler, error) {
	if !g.adminToken.given() {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			proxy.WriteProblem(w, http.StatusNotFound, "The operator's page is off. Set "+adminTokenVariable+" or --admin-token-file to turn it on.")
		}), nil
	}
	token, err := g.adminToken.read(shortestAdminToken)
	if err != nil {
		return nil, err
	}
	return admin.New(g.engine, admin.Token(token)) // ends with the engine
}

// health fails only while the gateway drains. What it lists as failing would fail
// on every instance at once, and the gateway serves on without it.
func (g *gateway) health(w http.ResponseWriter, _ *http.Request) {
	report := struct {
		Status  string   `json:"status"`
		Failing []string `json:"failing,omitempty"`
	}{Status: "ok"}
	note := func(name string, failing bool) {
		if failing {
			report.Status, report.Failing = "degraded", append(report.Failing, name)
		}
	}
	metrics := g.engine.Metrics()
	note("redis", metrics.Store.Failing)
	note("jwks", g.callers.Tokens != nil && g.callers.Tokens.Failing())
	note("identity", g.callers.Lookup != nil && g.callers.Lookup.Failing())
	note("events", g.events != nil && g.events.Failing())
	note("reload", metrics.Reloads.LastErr != nil)

	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	if g.draining.Load() {
		report.Status = "draining"
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_ = json.NewEncoder(w).Encode(report) // fails only if the caller has left
}
