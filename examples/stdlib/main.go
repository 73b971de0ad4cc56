// This is a small shop on net/http, limited by policies/shop.hcl.
package main

import (
	"encoding/json"
	"log"
	"net/http"

	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/internal/shop"
)

func main() {
	engine, listener := shop.Start()

	mux := http.NewServeMux()
	for path, answer := range shop.Endpoints {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(answer) // fails only if the client has left
		})
	}
	handler := httplimit.Middleware(engine)(mux)

	shop.Announce(listener, "")
	log.Fatal(http.Serve(listener, handler))
}
