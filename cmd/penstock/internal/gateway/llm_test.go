package gateway

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/redistest"
)

const tokenPolicy = `
policy "tokens" {
  algorithm = "fixed_window"
  limit     = 1000000
  window    = "1h"
  estimate  = 1000
}
route "POST /v1/*" { policies = [policy.tokens] }
`

const (
	wordChunk  = `data: {"choices":[{"delta":{"content":"Hi"}}]}` + "\n\n"
	usageChunk = `data: {"choices":[],"usage":{"total_tokens":5000}}` + "\n\n"
	lastChunk  = "data: [DONE]\n\n"
)

// completions answers as OpenAI does, and compresses if it may.
func completions(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Stream  bool
		Options *struct {
			IncludeUsage bool `json:"include_usage"`
		} `json:"stream_options"`
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil || (request.Options != nil && !request.Stream) {
		w.WriteHeader(http.StatusUnprocessableEntity)
		return
	}
	var out io.Writer = w
	if encoding := r.Header.Get("Accept-Encoding"); strings.HasPrefix(encoding, "br") {
		w.Header().Set("Content-Encoding", "br")
	} else if encoding == "gzip" {
		w.Header().Set("Content-Encoding", "gzip")
		packer := gzip.NewWriter(w)
		defer packer.Close()
		out = packer
	}
	if !request.Stream {
		fmt.Fprint(out, `{"usage":{"total_tokens":5000}}`)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(out, wordChunk)
	if request.Options != nil && request.Options.IncludeUsage {
		fmt.Fprint(out, usageChunk)
	}
	fmt.Fprint(out, lastChunk)
}

func (g *running) awaitTokens(what string, want int64) {
	g.t.Helper()
	redistest.Eventually(g.t, fmt.Sprintf("%s: a use of %d", what, want), func() bool { return g.used("tokens", "") == want })
}

func TestCompletionsAreSettled(t *testing.T) {
	g := start(t, tokenPolicy, "--settle-llm", "tokens", "--upstream", service(t, completions))
	used := int64(0)
	for _, c := range []struct {
		name, path, body, header string
		status                   int
		answer                   string
		cost                     int64
	}{
		{name: "whole", body: `{}`, answer: `{"usage":{"total_tokens":5000}}`, cost: 5000},
		{name: "an encoding that would hide it", body: `{}`, header: "Accept-Encoding: br", answer: `{"usage":{"total_tokens":5000}}`, cost: 5000},
		{name: "asked for", body: `{"stream":true,"stream_options":{"include_usage":true}}`, answer: wordChunk + usageChunk + lastChunk, cost: 5000},
		{name: "left out", body: `{"stream":true}`, answer: wordChunk + lastChunk, cost: 5000},
		{name: "refused", body: `{"stream":true,"stream_options":{"include_usage":false}}`, header: "Accept-Encoding: identity", answer: wordChunk + lastChunk, cost: 5000},
		{name: "after a photo", body: `{"photo":"` + strings.Repeat("x", 2<<20) + `","stream":true}`, answer: wordChunk + lastChunk, cost: 5000},
		{name: "no usage", path: "/v1/other", body: `{"stream":true}`, answer: wordChunk + lastChunk, cost: 1000},
		{name: "another route", path: "/free/completions", body: `{"stream":true}`, answer: wordChunk + lastChunk},
		{name: "a compressed request", body: "\x1f\x8b", header: "Content-Encoding: gzip", status: http.StatusUnsupportedMediaType, cost: 1000},
		{name: "UTF-16", body: "{\x00}\x00", status: http.StatusBadRequest, cost: 1000},
	} {
		got := g.send(http.MethodPost, g.url+cmp.Or(c.path, "/v1/chat/completions"), strings.NewReader(c.body), cmp.Or(c.header, "Accept: */*"))
		equal(t, c.name+": status", got.status, cmp.Or(c.status, http.StatusOK))
		if c.answer != "" {
			equal(t, c.name, got.body, c.answer)
		}
		used += c.cost
		g.awaitTokens(c.name, used)
	}
	g.log.await(t, "had no usage")
}

func TestLeavingEscapesNoUsage(t *testing.T) {
	t.Parallel()
	opening := func(input int) string {
		return fmt.Sprintf(`data: {"message":{"usage":{"input_tokens":%d,"output_tokens":1}}}`+"\n\n", input)
	}
	for name, c := range map[string]struct {
		before, after string // what the service sends before and after the caller has left; it never ends without the latter
		cost          int64
	}{
		"just before the usage":      {wordChunk, usageChunk, 5000},
		"early, with a short prompt": {opening(10), "", 1000},
		"early, with a long prompt":  {opening(7000), "", 7001},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			left := make(chan struct{})
			g := start(t, oneAtATime+tokenPolicy, "--settle-llm", "tokens", "--upstream", service(t, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "text/event-stream")
				fmt.Fprint(w, c.before)
				w.(http.Flusher).Flush()
				if c.after == "" {
					<-r.Context().Done()
				}
				<-left
				fmt.Fprint(w, c.after)
			}))
			conn := g.dial("POST /v1/messages")
			response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // the connection is closed
			must(t, err)
			_, err = io.ReadFull(response.Body, make([]byte, len(c.before))) // it has not waited for the end
			must(t, err)
			conn.Close()
			close(left)
			g.awaitUse(0, 0)
			g.awaitTokens(name, c.cost)
		})
	}
}

func TestAStreamThatIsCutAtTheEndOfDrainingIsSettled(t *testing.T) {
	t.Parallel()
	args := []string{
		"--redis", redistest.Start(t).URL(), "--redis-timeout", "20s", "--drain-timeout", "1ms", "--settle-llm", "tokens",
		"--upstream", service(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, usageChunk)
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}),
	}
	g := start(t, tokenPolicy, args...)
	response, err := g.client.Post(g.url+"/v1/messages", "text/plain", nil)
	must(t, err)
	defer response.Body.Close()
	g.stop()
	equal(t, "the use", start(t, tokenPolicy, args...).used("tokens", ""), 5000)
}

func TestAServicesOwnReportOutranksTheUsage(t *testing.T) {
	g := start(t, tokenPolicy, "--settle-llm", "tokens", "--upstream", service(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(headerSettle, "tokens=70")
		completions(w, r)
	}))
	equal(t, "status", g.send(http.MethodPost, g.url+"/v1/chat/completions", strings.NewReader("{}")).status, http.StatusOK)
	g.awaitTokens("the report", 70)
}
