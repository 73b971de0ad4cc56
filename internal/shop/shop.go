// Package shop is what the examples share: their flags, their engine and their endpoints.
package shop

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/dsl"
	"github.com/penstock-go/penstock/policies"
)

// Endpoints are the shop's paths, each with the JSON that it answers a GET with.
var Endpoints = map[string]any{
	"/health":       "ok",
	"/api/products": []string{"kettle", "teapot"},
	"/api/orders":   []string{"order-1"},
	"/api/payments": []string{"payment-1"},
	"/api/search":   []string{"teapot"},
	"/api/reports":  []string{"sales"},
	"/api/export":   []string{"products.csv"},
}

// Start reads the flags, opens the engine and listens. It ends the program if it cannot.
func Start() (*core.Engine, net.Listener) {
	addr := flag.String("addr", "127.0.0.1:8080", "`address` to listen on")
	policy := flag.String("policy", "", "policy `file` or folder, followed as it changes (default: the built-in shop.hcl)")
	redisURL := flag.String("redis", "", "`URL` of a Redis through which several shops share their limits")
	flag.Parse()
	log.SetFlags(0)

	engine, err := open(*policy, *redisURL)
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		log.Fatalf("%v; choose another address with -addr", err)
	}
	return engine, listener
}

func open(policy, redisURL string) (*core.Engine, error) {
	var opts []core.Option
	if redisURL != "" {
		client, err := redisstore.Connect(redisURL)
		if err != nil {
			return nil, err
		}
		opts = append(opts, core.WithStore(redisstore.New(client, "shop")))
	}
	if policy == "" {
		config, err := dsl.Parse(policies.Shop, "shop.hcl")
		if err != nil {
			return nil, err
		}
		return core.New(config, opts...)
	}
	engine, err := dsl.Open(policy, opts...)
	if err != nil {
		return nil, err
	}
	return engine, dsl.Watch(context.Background(), engine, policy)
}

// Announce prints a curl command, with any further arguments, that runs into the limit on products.
func Announce(listener net.Listener, curlArgs string) {
	base := "http://" + listener.Addr().String()
	fmt.Printf("The shop is at %s. Under shop.hcl, the last of these 11 requests gets a 429:\n\n", base)
	fmt.Printf("  curl -si -w '\\n' %s'%s/api/products?n=[1-11]'\n\n", curlArgs, base)
}
