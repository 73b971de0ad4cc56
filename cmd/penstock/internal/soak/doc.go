// Package soak holds one long test of all four adapters and the gateway together:
//
//	go test -tags soak -v -timeout 0 ./cmd/penstock/internal/soak -duration 10m
//
// It lives here because only the command's own packages may import the gateway.
package soak
