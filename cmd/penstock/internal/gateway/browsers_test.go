package gateway

import (
	"io"
	"net/http"
	"testing"
)

func TestPreflightsAreFreeAndPagesCanReadARefusal(t *testing.T) {
	g := start(t, perHour(1), "--upstream", service(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		if r.URL.Path == "/ignores-the-method" {
			_, _ = io.WriteString(w, "the goods")
		}
	}))
	const origin, asks = "Origin: https://app.test", "Access-Control-Request-Method: PUT"

	equal(t, "the one call", g.raw("GET /", origin).status, http.StatusOK)
	refusal := g.raw("GET /", origin)
	equal(t, "the next", refusal.status, http.StatusTooManyRequests)
	equal(t, "who may read it", refusal.lines("Access-Control-Allow-Origin"), "*")
	for range 3 {
		equal(t, "a preflight", g.raw("OPTIONS /", origin, asks).status, http.StatusOK)
	}
	equal(t, "a dressed request", g.raw("OPTIONS /ignores-the-method", origin, asks).status, http.StatusOK)
	equal(t, "a second one", g.raw("OPTIONS /ignores-the-method", origin, asks).status, http.StatusTooManyRequests)
}
