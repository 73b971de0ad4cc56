// This is a paid API on net/http, limited by policies/billing.hcl. It has plans, a
// usage endpoint and a language model's route, and prints what it would bill.
//
// This file has all that concerns Penstock. service.go is the API itself.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"

	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/dsl"
	"github.com/penstock-go/penstock/policies"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "`address` to listen on")
	redisURL := flag.String("redis", "", "`URL` of the Redis that keeps the counts (default: memory, which a restart wipes)")
	flag.Parse()
	log.SetFlags(0)

	counts := core.InMemory()
	if *redisURL != "" {
		client, err := redisstore.Connect(*redisURL)
		if err != nil {
			log.Fatal(err)
		}
		counts = core.WithStore(redisstore.New(client, "billing"))
	}
	engine, err := open(slog.New(slog.NewJSONHandler(os.Stdout, nil)), counts)
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		log.Fatalf("%v; choose another address with -addr", err)
	}
	fmt.Printf("Try: curl -i -H 'X-Api-Key: key-acme' http://%s/v1/usage\n", listener.Addr())
	log.Fatal(http.Serve(listener, newAPI(engine)))
}

// open makes the engine. A real service would pass the events to its billing system and its mailer.
func open(events *slog.Logger, opts ...core.Option) (*core.Engine, error) {
	config, err := dsl.Parse(policies.Billing, "billing.hcl")
	if err != nil {
		return nil, err
	}
	bill := core.OnUsage(func(u core.Usage) {
		if u.Overage != 0 {
			events.Info("overage", "org", u.Key[0].Text, "policy", u.Policy, "amount", u.Overage)
		}
	})
	warn := core.OnThreshold(func(t core.Threshold) {
		events.Info("threshold", "org", t.Key[0].Text, "policy", t.Policy, "percent", t.Percent)
	})
	return core.New(config, append(opts, bill, warn)...)
}

func newAPI(engine *core.Engine) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/items", listItems)
	mux.HandleFunc("POST /v1/chat", func(w http.ResponseWriter, r *http.Request) {
		tokens := chat(w, r)
		if err := httplimit.From(r).Settle("tokens", tokens); err != nil {
			slog.Warn("the estimate stands", "err", err)
		}
	})
	mux.HandleFunc("GET /v1/usage", func(w http.ResponseWriter, r *http.Request) {
		budgets, err := engine.Budgets(core.Caller{Claims: identify(r).Claims})
		if err != nil {
			http.Error(w, "Usage is not available just now.", http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(budgets) // fails only if the client has left
	})
	return authenticate(httplimit.Middleware(engine, httplimit.WithIdentity(identify))(mux))
}

func identify(r *http.Request) core.Identity {
	c := customerOf(r)
	return core.Identity{Claims: map[string]any{"org": c.org, "plan": c.plan, "billing_start": c.since}}
}
