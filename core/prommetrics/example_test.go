package prommetrics_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/prommetrics"
)

func Example() {
	engine, err := core.New(core.Config{Policies: []core.Policy{
		{Name: "api", Algorithm: core.FixedWindow{Limit: 2, Window: time.Hour}},
	}})
	if err != nil {
		log.Fatal(err)
	}

	registry := prometheus.NewRegistry()
	registry.MustRegister(prommetrics.New(engine))
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})

	for range 3 {
		if _, err := engine.Acquire(context.Background(), core.Caller{User: "ann"}, 1, "api"); err != nil {
			fmt.Println("Ann is refused")
		}
	}

	scrape := httptest.NewRecorder()
	metrics.ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.HasPrefix(line, "penstock_requests_total") && !strings.HasSuffix(line, " 0\n") {
			fmt.Print(line)
		}
	}
	// Output:
	// Ann is refused
	// penstock_requests_total{policy="api",result="admitted",tier=""} 2
	// penstock_requests_total{policy="api",result="refused",tier=""} 1
}
