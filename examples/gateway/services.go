package main

import (
	"encoding/json"
	"net/http"
	"sync/atomic"
	"time"
)

// The services know nothing of Penstock, and could be written in any language.

func products() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/products", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, []string{"kettle", "teapot", "cup"})
	})
	return mux
}

func orders() http.Handler {
	var placed atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/orders", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, map[string]int64{"orders": placed.Load()})
	})
	mux.HandleFunc("POST /api/orders", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusCreated, map[string]int64{"order": placed.Add(1)})
	})
	return mux
}

func payments() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/payments", func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(time.Second): // the bank is slow
			reply(w, http.StatusOK, map[string]string{"status": "paid", "from": r.Header.Get("X-Forwarded-For")})
		case <-r.Context().Done():
		}
	})
	return mux
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
