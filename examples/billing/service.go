package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

type customer struct {
	org, plan string
	since     time.Time
}

// customers stands in for a database. It is by API key.
var customers = map[string]customer{
	"key-tinker": {"tinker", "free", time.Date(2026, 10, 31, 0, 0, 0, 0, time.UTC)},
	"key-acme":   {"acme", "pro", time.Date(2026, 6, 15, 9, 0, 0, 0, time.UTC)},
}

type customerKey struct{}

func authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c, found := customers[r.Header.Get("X-Api-Key")]
		if !found {
			http.Error(w, "Send your key in X-Api-Key.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), customerKey{}, c)))
	})
}

func customerOf(r *http.Request) customer {
	c, _ := r.Context().Value(customerKey{}).(customer)
	return c
}

func listItems(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintln(w, `["kettle", "teapot"]`)
}

// chat stands in for a language model. It streams the prompt back, and counts a word as a token.
func chat(w http.ResponseWriter, r *http.Request) (tokens int64) {
	var ask struct {
		Prompt    string `json:"prompt"`
		MaxTokens uint   `json:"max_tokens"`
	}
	if err := json.NewDecoder(r.Body).Decode(&ask); err != nil {
		http.Error(w, `Send {"prompt": "..."}.`, http.StatusBadRequest)
		return 0
	}
	prompt := strings.Fields(ask.Prompt)
	answer := prompt[:min(uint(len(prompt)), cmp.Or(ask.MaxTokens, 1000))]
	w.Header().Set("Content-Type", "text/event-stream")
	for _, word := range answer {
		fmt.Fprintf(w, "data: %s\n\n", word)
	}
	return int64(len(prompt) + len(answer))
}
