package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

func TestTheTour(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	output, out := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- run(ctx, "127.0.0.1:0", "127.0.0.1:0", out)
		out.Close()
	}()
	defer func() {
		stop()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	}()

	var printed strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		printed.WriteString(lines.Text() + "\n")
		if strings.Contains(lines.Text(), "serving callers") {
			break
		}
	}
	go func() { _, _ = io.Copy(io.Discard, output) }()
	found := regexp.MustCompile(`(?s)(Bearer [^"]+).*serving callers" url=(\S+)`).FindStringSubmatch(printed.String())
	if found == nil {
		t.Fatalf("the gateway did not start:\n%s", &printed)
	}
	ann, gateway := found[1], found[2]

	expect := func(want int, method, path, authorization string) {
		t.Helper()
		r, _ := http.NewRequest(method, gateway+path, nil)
		r.Header.Set("Authorization", authorization)
		response, err := http.DefaultClient.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("%s %s: status %d, want %d", method, path, response.StatusCode, want)
		}
	}
	for range 10 {
		expect(http.StatusOK, "GET", "/api/products", "")
	}
	expect(http.StatusTooManyRequests, "GET", "/api/products", "")
	expect(http.StatusOK, "GET", "/api/products", ann)
	expect(http.StatusCreated, "POST", "/api/orders", "")
	expect(http.StatusOK, "POST", "/api/payments", "")
}
