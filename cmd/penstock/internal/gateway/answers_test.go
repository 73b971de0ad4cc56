package gateway

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

// statusLines reads a connection to its end, and returns the status of each response on it.
func statusLines(t *testing.T, conn io.Reader) string {
	t.Helper()
	text, err := io.ReadAll(conn)
	must(t, err)
	return strings.Join(regexp.MustCompile(`(?m)^HTTP/1\.\d \d+`).FindAllString(string(text), -1), ", ")
}

func TestPartsOfAnAnswerOfKnownLengthAreNotHeldBack(t *testing.T) {
	for name, args := range map[string][]string{"plain": nil, "metered": {"--settle-llm", "tokens"}} {
		t.Run(name, func(t *testing.T) {
			seen := make(chan struct{})
			upstream := service(t, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Length", "6")
				fmt.Fprint(w, "one")
				w.(http.Flusher).Flush()
				select {
				case <-seen:
					fmt.Fprint(w, "two")
				case <-r.Context().Done():
				}
			})
			g := start(t, tokenPolicy, append(args, "--upstream", upstream)...)
			response, err := g.client.Post(g.url+"/v1/messages", "text/plain", nil)
			must(t, err)
			defer response.Body.Close()
			_, err = io.ReadFull(response.Body, make([]byte, len("one")))
			must(t, err)
			close(seen)
			equal(t, "the rest", readAnswer(response, nil).body, "two")
			equal(t, "the length", response.ContentLength, 6)
		})
	}
}

func TestTrailersArriveOnce(t *testing.T) {
	handler := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Trailer", "Checksum")
		w.Header().Set("Checksum", "pending")
		if r.ProtoMajor == 2 {
			w.Header().Set("Content-Length", "4") // only HTTP/2 can have both
		}
		w.WriteHeader(http.StatusOK)
		fmt.Fprint(w, "body")
		w.Header().Set("Checksum", "7")
	}
	upstreams := map[string]string{"HTTP1": service(t, handler), "h2c": strings.Replace(serviceH2C(t, handler), "http:", "h2c:", 1)}
	for from, upstream := range upstreams {
		for to, start := range map[string]func(*testing.T, string, ...string) *running{"HTTP1": start, "h2c": startH2C} {
			got := start(t, perHour(1), "--upstream", upstream).get("/")
			equal(t, from+" to "+to, got.body+"; "+headerText(got.trailer), "body; Checksum: 7")
		}
	}
}

func TestAnHTTP10CallerGetsNoInterimResponse(t *testing.T) {
	g := start(t, perHour(1), "--upstream", service(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
	}))
	conn := g.connect()
	fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
	equal(t, "the responses", statusLines(t, conn), "HTTP/1.0 200")
}

func TestACallerIsToldToContinueOnce(t *testing.T) {
	for name, key := range map[string]string{"the service asks": "key = ip", "the limiter asks": `key = body("email")`} {
		t.Run(name, func(t *testing.T) {
			g := start(t, perHour(1, key), "--upstream", service(t, func(w http.ResponseWriter, r *http.Request) {
				if r.FormValue("email") != "ann" {
					w.WriteHeader(http.StatusUnprocessableEntity)
				}
			}))
			conn := g.dial("POST /", "Expect: 100-continue", "Content-Length: 9", "Content-Type: application/x-www-form-urlencoded", "Connection: close")
			responses := bufio.NewReader(conn)
			_, err := responses.Peek(1)
			must(t, err)
			fmt.Fprint(conn, "email=ann")
			equal(t, "the responses", statusLines(t, responses), "HTTP/1.1 100, HTTP/1.1 200")
		})
	}
}

func TestAServiceMayRefuseABodyBeforeItIsSent(t *testing.T) {
	g := start(t, oneAtATime, "--upstream", service(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	}))
	got := g.raw("PUT /", "Expect: 100-continue", "Content-Length: 1000000000")
	equal(t, "the first response", got.status, http.StatusRequestEntityTooLarge)
	g.awaitUse(0, 0)
}

func TestAnswersWithoutABodyLeaveTheConnectionUsable(t *testing.T) {
	g := start(t, perHour(100), "--upstream", service(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/unchanged":
			w.WriteHeader(http.StatusNotModified)
		case "/empty":
			w.WriteHeader(http.StatusNoContent)
		case "/stream":
			w.(http.Flusher).Flush()
		default:
			fmt.Fprint(w, "page")
		}
	}))
	conn := g.connect()
	responses := bufio.NewReader(conn)
	for _, c := range []struct{ method, path, want string }{
		{"HEAD", "/", "200 4 "}, {"GET", "/unchanged", "304  "}, {"GET", "/empty", "204  "}, {"DELETE", "/empty", "204  "},
		{"HEAD", "/stream", "200  "}, {"GET", "/stream", "200  "}, {"GET", "/", "200 4 page"},
	} {
		fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: shop.example\r\n\r\n", c.method, c.path)
		got := readAnswer(http.ReadResponse(responses, &http.Request{Method: c.method}))
		equal(t, c.method+" "+c.path, fmt.Sprint(got.status, " ", got.lines("Content-Length"), " ", got.body), c.want)
	}
}
