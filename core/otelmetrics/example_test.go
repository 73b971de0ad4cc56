package otelmetrics_test

import (
	"context"
	"fmt"
	"log"
	"time"

	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/otelmetrics"
)

func Example() {
	ctx := context.Background()
	engine, err := core.New(core.Config{Policies: []core.Policy{
		{Name: "api", Algorithm: core.FixedWindow{Limit: 2, Window: time.Hour}},
	}})
	if err != nil {
		log.Fatal(err)
	}

	// A service would have a periodic reader with its exporter here.
	reader := sdk.NewManualReader()
	if _, err := otelmetrics.Register(engine, sdk.NewMeterProvider(sdk.WithReader(reader))); err != nil {
		log.Fatal(err)
	}

	if _, err := engine.Acquire(ctx, core.Caller{User: "ann"}, 1, "api"); err != nil {
		log.Fatal(err)
	}

	var collected metricdata.ResourceMetrics
	if err := reader.Collect(ctx, &collected); err != nil {
		log.Fatal(err)
	}
	for _, metric := range collected.ScopeMetrics[0].Metrics {
		if metric.Name != "penstock.requests" {
			continue
		}
		for _, point := range metric.Data.(metricdata.Sum[int64]).DataPoints {
			if result, _ := point.Attributes.Value("penstock.result"); point.Value > 0 {
				fmt.Println(metric.Name, result.AsString(), point.Value)
			}
		}
	}
	// Output: penstock.requests admitted 1
}
