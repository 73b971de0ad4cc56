package gateway

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestAPreflightThatTheServiceAnswersCostsNothing(t *testing.T) {
	g := start(t, perHour(1), "--upstream", service(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		if r.URL.Path == "/chunked" {
			w.(http.Flusher).Flush()
		}
	}))
	const origin = "Origin: https://shop.example"
	preflight := func(path string) int {
		return g.send(http.MethodOptions, g.url+path, nil, origin, "Access-Control-Request-Method: PUT").status
	}
	statuses := []int{preflight("/"), preflight("/chunked"), g.get("/", origin).status, preflight("/"), preflight("/chunked")}
	equal(t, "statuses", fmt.Sprint(statuses), "[200 200 200 200 200]")
	refusal := g.get("/", origin)
	equal(t, "the refusal", fmt.Sprint(refusal.status, " ", refusal.lines("Access-Control-Allow-Origin")), "429 *")
}

func TestAnOpenWebsocketIsNoFailedLogin(t *testing.T) {
	g := start(t, perHour(1, "count_status = [401]"), "--upstream", service(t, echoSocket))
	for range 3 {
		socket, _ := g.openSocket()
		defer func() { _ = socket.CloseNow() }()
		equal(t, "the websocket echoes", g.echoes(socket), true)
	}
}

func TestAGRPCCallIsCountedByItsCode(t *testing.T) {
	for name, prefix := range map[string]string{"in the headers": "", "in the trailers": http.TrailerPrefix} {
		t.Run(name, func(t *testing.T) {
			g := startH2C(t, perHour(1, "count_status = [401]"), "--upstream", serviceH2C(t, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "application/grpc")
				if prefix != "" {
					w.(http.Flusher).Flush()
				}
				w.Header().Set(prefix+"Grpc-Status", r.Header.Get("Wanted"))
			}))
			var codes []string
			for _, wanted := range []string{"0", "0", "16", "0"} {
				got := g.send(http.MethodPost, g.url+"/shop.Auth/Login", nil, "Content-Type: application/grpc", "Wanted: "+wanted)
				codes = append(codes, got.lines("Grpc-Status")+got.trailer.Get("Grpc-Status"))
			}
			equal(t, "codes", fmt.Sprint(codes), "[0 0 16 8]")
		})
	}
}

func TestABodyThatALimiterAndAMeterBothReadArrivesWhole(t *testing.T) {
	g := start(t, perHour(10000, `estimate = number(body("max_tokens"), 1)`), "--settle-llm", "api", "--upstream", service(t, completions))
	body := `{"photo":"` + strings.Repeat("x", 3<<19) + `","max_tokens":700,"stream":true}`
	got := g.send(http.MethodPost, g.url+"/v1/chat/completions", strings.NewReader(body), "Content-Type: application/json")
	equal(t, "the answer", got.lines("X-RateLimit-Remaining")+" "+got.body, "9300 "+wordChunk+lastChunk)
	equal(t, "the use", g.used("api", ""), 5000)
}

func TestABodyThatStallsWhileTheLimiterReadsItEnds(t *testing.T) {
	t.Parallel()
	g := start(t, perHour(1, `key = body("email")`), "--client-timeout", shortTimeout.String(), "--upstream", service(t, mirror))
	conn := g.dial("POST /", "Content-Length: 100", "Content-Type: application/json")
	fmt.Fprint(conn, `{"email":`)
	got := readAnswer(http.ReadResponse(bufio.NewReader(conn), nil))
	equal(t, "the status", got.status, http.StatusRequestTimeout)
}
