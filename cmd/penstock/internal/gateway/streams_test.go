package gateway

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/redistest"
)

func onlyH2C() *http.Protocols {
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	return protocols
}

func serviceH2C(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = onlyH2C()
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

func startH2C(t *testing.T, policies string, args ...string) *running {
	g := start(t, policies, args...)
	g.client.Transport = &http.Transport{Protocols: onlyH2C()}
	return g
}

func echoLines(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex()
	for lines := bufio.NewScanner(r.Body); lines.Scan(); _ = control.Flush() {
		fmt.Fprintln(w, lines.Text())
	}
}

func TestQuietCallerKeepsItsStream(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T, string, ...string) *running{"HTTP1": start, "HTTP2": startTLS, "h2c": startH2C} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := start(t, oneAtATime, "--client-timeout", shortTimeout.String(), "--upstream", service(t, echoLines))
			rest, sender := io.Pipe()
			response, err := g.client.Post(g.url, "text/plain", io.MultiReader(strings.NewReader("one\n"), rest))
			must(t, err)
			time.Sleep(3 * shortTimeout)
			fmt.Fprintln(sender, "two")
			sender.Close()
			got := readAnswer(response, nil)
			equal(t, "the echo", fmt.Sprint(got.body, got.err), "one\ntwo\n<nil>")
		})
	}
}

func TestGRPCPasses(t *testing.T) {
	t.Parallel()
	upstream := serviceH2C(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set("Te-Seen", r.Header.Get("Te"))
		echoLines(w, r)
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	})
	g := startH2C(t, perHour(1), "--client-timeout", shortTimeout.String(), "--upstream", upstream)
	call := func(body io.Reader) answer {
		return g.send(http.MethodPost, g.url+"/shop.Orders/Place", body, "Content-Type: application/grpc+proto", "Te: trailers")
	}
	messages, sender := io.Pipe()
	time.AfterFunc(3*shortTimeout, func() { // neither side has said anything until now
		fmt.Fprintln(sender, "message")
		sender.Close()
	})
	got := call(messages)
	equal(t, "the call", fmt.Sprint(got.body, got.lines("Te-Seen"), " ", got.trailer.Get("Grpc-Status"), " ", got.err), "message\ntrailers 0 <nil>")

	got = call(strings.NewReader("message\n"))
	equal(t, "the refusal", fmt.Sprint(got.status, " ", got.lines("Grpc-Status"), " ", got.lines("Content-Type"), got.body), "200 8 application/grpc+proto")
	equal(t, "it has a pushback", got.lines("Grpc-Retry-Pushback-Ms") != "", true)
}

func TestAGRPCServiceThatBreaksOffIsUnavailable(t *testing.T) {
	g := startH2C(t, oneAtATime, "--upstream", serviceH2C(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/grpc")
		echoLines(w, r)
		panic(http.ErrAbortHandler)
	}))
	got := g.send(http.MethodPost, g.url+"/shop.Orders/Watch", strings.NewReader("message\n"), "Content-Type: application/grpc")
	equal(t, "the call", fmt.Sprint(got.body, got.trailer.Get("Grpc-Status"), " ", got.err), "message\n14 <nil>")
	g.awaitUse(0, 0)
}

func TestH2CUpstreamServesHTTP1Callers(t *testing.T) {
	upstream := serviceH2C(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto) })
	g := start(t, perHour(1), "--upstream", strings.Replace(upstream, "http:", "h2c:", 1))
	equal(t, "the service's protocol", g.get("/").body, "HTTP/2.0")
}

func TestWebsocketCallerWhoStopsReadingLosesItsPermit(t *testing.T) {
	t.Parallel()
	for name, blocks := range map[string]int{"the service closes": 0, "the service has more to say": 1 << 20} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := start(t, oneAtATime, "--client-timeout", shortTimeout.String(), "--upstream", service(t, func(w http.ResponseWriter, _ *http.Request) {
				conn, _, _ := http.NewResponseController(w).Hijack()
				defer conn.Close()
				_, err := io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
				for block, sent := make([]byte, 1<<16), 0; err == nil && sent < blocks; sent++ {
					_, err = conn.Write(block)
				}
			}))
			status, err := bufio.NewReader(g.dial("GET /", "Connection: Upgrade", "Upgrade: websocket")).ReadString('\n')
			must(t, err)
			equal(t, "the status", status, "HTTP/1.1 101 Switching Protocols\r\n")
			g.awaitUse(0, 0)
		})
	}
}

func TestIdleConnectionsAreClosed(t *testing.T) {
	t.Parallel()
	equal(t, "the default outlasts Google's load balancers", parseSettings(t, "", "--upstream", "127.0.0.1:1").idleTimeout > 600*time.Second, true)
	g := start(t, perHour(1), "--idle-timeout", "10ms", "--upstream", service(t, mirror))
	_, err := io.ReadAll(g.dial("GET /"))
	must(t, err)
}

func TestUnfinishedHeadersAreBounded(t *testing.T) {
	g := start(t, perHour(1000), "--upstream", service(t, mirror))
	cookie := func(size int) string { return "Cookie: " + strings.Repeat("x", size) }
	equal(t, "headers past the limit", g.raw("GET /", cookie(80<<10)).status, http.StatusRequestHeaderFieldsTooLarge)

	// Room for one address is 4 MiB, so no more than 79 of these can be kept.
	const flood, kept = 120, 79
	closed, hangUp := make(chan struct{}, flood), make([]io.Closer, 0, flood)
	for range flood {
		conn := g.connect()
		hangUp = append(hangUp, conn)
		_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: shop.example\r\n"+cookie(60<<10))
		go func() {
			_, _ = io.Copy(io.Discard, conn)
			closed <- struct{}{}
		}()
	}
	redistest.Eventually(t, "the end of those without room", func() bool { return len(closed) >= flood-kept })
	equal(t, "an ordinary request meanwhile", g.raw("GET /", cookie(4<<10)).status, http.StatusOK)

	for _, conn := range hangUp {
		conn.Close()
	}
	redistest.Eventually(t, "room for large headers again", func() bool { return g.get("/", cookie(60<<10)).status == http.StatusOK })
	for range flood {
		equal(t, "large headers that arrive whole", g.get("/", cookie(60<<10)).status, http.StatusOK)
	}
}

func TestManyShortHeadersCountForTheMemoryTheyTake(t *testing.T) {
	g := start(t, perHour(1), "--client-timeout", "1h", "--upstream", service(t, mirror))
	var head strings.Builder
	head.WriteString("GET / HTTP/1.1\r\n")
	for name := range 1000 {
		fmt.Fprintf(&head, "%d:\r\n", name)
	}
	// Each takes 6 KB to send, and about 100 KB to keep.
	const flood, kept = 60, 45
	closed := make(chan struct{}, flood)
	for range flood {
		conn := g.connect()
		_, _ = io.WriteString(conn, head.String())
		go func() {
			_, _ = io.Copy(io.Discard, conn)
			closed <- struct{}{}
		}()
	}
	redistest.Eventually(t, "the end of those without room", func() bool { return len(closed) >= flood-kept })
}

func TestAWebsocketsLastWordsArriveBothWays(t *testing.T) {
	g := start(t, oneAtATime, "--upstream", service(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		heard, _ := io.ReadAll(buffered)
		fmt.Fprintf(conn, "heard %s", heard)
	}))
	conn := g.connect()
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: shop.example\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nearly, ")
	answer := bufio.NewReader(conn)
	_, err := answer.Peek(1)
	must(t, err)
	fmt.Fprint(conn, "late")
	must(t, conn.(interface{ CloseWrite() error }).CloseWrite())
	text, err := io.ReadAll(answer)
	must(t, err)
	_, frames, _ := strings.Cut(string(text), "\r\n\r\n")
	equal(t, "the service's last words", frames, "heard early, late")
	g.awaitUse(0, 0)
}
