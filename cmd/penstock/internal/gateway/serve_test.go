package gateway

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/penstock-go/penstock/internal/redistest"
)

// The timeouts under test are a socket's, which follow no other clock than the real one.
const shortTimeout = 300 * time.Millisecond

// newCertificate writes a certificate for loopback and its key, and returns a client that trusts it alone.
func newCertificate(t *testing.T, certFile, keyFile string) *http.Client {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	writeFile(t, certFile, string(certificate))
	writeFile(t, keyFile, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
}

func startTLS(t *testing.T, policies string, args ...string) *running {
	certFile, keyFile := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	client := newCertificate(t, certFile, keyFile)
	g := start(t, policies, append(args, "--tls-cert", certFile, "--tls-key", keyFile)...)
	g.client = client
	return g
}

func onBothProtocols(t *testing.T, test func(*testing.T, func(*testing.T, string, ...string) *running)) {
	t.Parallel()
	t.Run("HTTP1", func(t *testing.T) { t.Parallel(); test(t, start) })
	t.Run("HTTP2", func(t *testing.T) { t.Parallel(); test(t, startTLS) })
}

func TestCertificateIsRenewedOnSIGHUP(t *testing.T) {
	g := startTLS(t, perHour(10), "--upstream", service(t, mirror))
	equal(t, "X-Forwarded-Proto", g.get("/").received(t).Header.Get("X-Forwarded-Proto"), "https")
	g.client.CloseIdleConnections()
	g.client = newCertificate(t, g.certFile, g.keyFile)
	g.signals <- syscall.SIGHUP
	redistest.Eventually(t, "the new certificate", func() bool { return g.get("/").status == http.StatusOK })

	writeFile(t, g.keyFile, "half a key")
	g.signals <- syscall.SIGHUP
	g.log.await(t, "old certificate stays")
	g.client.CloseIdleConnections()
	equal(t, "after a bad key", g.get("/").status, http.StatusOK)
}

func TestTimeoutsCutNoQueueAndNoStream(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, start func(*testing.T, string, ...string) *running) {
		g := start(t, oneAtATime, "--client-timeout", shortTimeout.String(), "--upstream", service(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(w, r.Body)
			if r.URL.Path == "/stream" {
				w.(http.Flusher).Flush()
				time.Sleep(2 * shortTimeout)
				fmt.Fprint(w, ", more")
				w.(http.Flusher).Flush()
				time.Sleep(2 * shortTimeout)
			}
		}))
		stream := later(func() answer { return g.send(http.MethodPost, g.url+"/stream", strings.NewReader("first")) })
		g.awaitUse(1, 0)
		queued := g.send(http.MethodPost, g.url, strings.NewReader("queued"))
		equal(t, "the queued request", fmt.Sprint(queued.body, " ", queued.err), "queued <nil>")
		got := <-stream
		equal(t, "the stream", fmt.Sprint(got.body, " ", got.err), "first, more <nil>")
	})
}

func TestStalledCallersLoseTheirPermits(t *testing.T) {
	onBothProtocols(t, func(t *testing.T, start func(*testing.T, string, ...string) *running) {
		arrived := make(chan struct{}, 2)
		g := start(t, oneAtATime, "--client-timeout", shortTimeout.String(), "--upstream", service(t, func(w http.ResponseWriter, r *http.Request) {
			arrived <- struct{}{}
			_, err := io.Copy(io.Discard, r.Body)
			for block := make([]byte, 1<<16); err == nil; {
				_, err = w.Write(block)
			}
		}))
		unread, err := g.client.Get(g.url)
		must(t, err)
		defer unread.Body.Close()
		<-arrived
		g.awaitUse(0, 0)

		unfinished, sender := io.Pipe()
		defer sender.Close()
		later(func() answer {
			return g.send(http.MethodPost, g.url, io.MultiReader(strings.NewReader("start"), unfinished))
		})
		<-arrived
		g.awaitUse(0, 0)
	})
}

func TestUnsentBodyHoldsNoConnection(t *testing.T) {
	t.Parallel()
	g := start(t, perHour(1), "--client-timeout", shortTimeout.String(), "--upstream", service(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close") // answers without waiting for the body
	}))
	for _, want := range []string{"HTTP/1.1 200", "HTTP/1.1 429"} {
		if got, err := io.ReadAll(g.dial("POST /", "Content-Length: 100")); err != nil || !strings.HasPrefix(string(got), want) {
			t.Errorf("got %q and %v, want %s and the connection's end", got, err, want)
		}
	}
}

func TestSilentUpstreamIsGatewayTimeout(t *testing.T) {
	g := start(t, oneAtATime, "--upstream-timeout", "10ms", "--upstream", service(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	equal(t, "status", g.get("/").status, http.StatusGatewayTimeout)
	g.awaitUse(0, 0)
}

func TestUpstreamMayAnswerWhileTheCallerSends(t *testing.T) {
	g := start(t, perHour(10), "--upstream", service(t, echoLines))
	conn := g.dial("POST /", "Transfer-Encoding: chunked")
	fmt.Fprint(conn, "4\r\none\n\r\n")
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	fmt.Fprint(conn, "4\r\ntwo\n\r\n0\r\n\r\n")
	equal(t, "the echo", readAnswer(response, err).body, "one\ntwo\n")
}

func echoSocket(w http.ResponseWriter, r *http.Request) {
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	conn := websocket.NetConn(r.Context(), socket, websocket.MessageText)
	defer conn.Close()
	_, _ = io.Copy(conn, conn)
}

func (g *running) openSocket() (*websocket.Conn, http.Header) {
	socket, response, err := websocket.Dial(g.t.Context(), g.url, &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {g.url}}}) //nolint:bodyclose // the socket owns it
	must(g.t, err)
	g.t.Cleanup(func() { _ = socket.CloseNow() })
	return socket, response.Header
}

func (g *running) echoes(socket *websocket.Conn) bool {
	_ = socket.Write(g.t.Context(), websocket.MessageText, []byte("hello"))
	_, text, _ := socket.Read(g.t.Context())
	return string(text) == "hello"
}

func TestWebsocketHoldsItsPermitUntilItEnds(t *testing.T) {
	t.Parallel()
	g := start(t, `headers = "ietf-12"`+oneAtATime, "--client-timeout", shortTimeout.String(), "--upstream", service(t, echoSocket))
	socket, header := g.openSocket()
	equal(t, "RateLimit lines", len(header.Values("RateLimit")), 1)
	time.Sleep(2 * shortTimeout)
	equal(t, "it echoes after a silence", g.echoes(socket), true)
	g.awaitUse(1, 0)
	must(t, socket.Close(websocket.StatusNormalClosure, ""))
	g.awaitUse(0, 0)
}

func TestDrainingLetsRequestsFinish(t *testing.T) {
	g := start(t, oneAtATime, "--admin-listen", "127.0.0.1:0", "--upstream", service(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			echoSocket(w, r)
		}
	}))
	socket, _ := g.openSocket()
	waiter := later(func() answer { return g.get("/waiter") })
	g.awaitUse(1, 1)
	g.signals <- syscall.SIGTERM
	redistest.Eventually(t, "the listener's end", func() bool {
		conn, err := net.Dial("tcp", strings.TrimPrefix(g.url, "http://"))
		return err != nil || conn.Close() != nil
	})
	equal(t, "health", g.send(http.MethodGet, g.log.urlFor(t, "operators")+"/healthz", nil).status, http.StatusServiceUnavailable)
	equal(t, "the websocket echoes", g.echoes(socket), true)
	must(t, socket.Close(websocket.StatusNormalClosure, ""))
	equal(t, "the waiter", (<-waiter).status, http.StatusOK)
	<-g.stopped
	equal(t, "something was cut", strings.Contains(g.log.String(), "are cut"), false)
}

func TestDrainingEndsInTimeAndReturnsSharedPermits(t *testing.T) {
	t.Parallel()
	shared := []string{"--redis", redistest.Start(t).URL(), "--redis-timeout", "20s"}
	g := start(t, oneAtATime, append(shared, "--drain-timeout", "50ms", "--upstream", service(t, echoSocket))...)
	socket, _ := g.openSocket()
	waiter := later(func() answer { return g.get("/") })
	g.awaitUse(1, 1)
	g.signals <- syscall.SIGTERM
	equal(t, "the waiter", (<-waiter).status, http.StatusTooManyRequests)
	<-g.stopped
	equal(t, "the websocket echoes", g.echoes(socket), false)
	next := start(t, strings.Replace(oneAtATime, "limit = 5", "limit = 0", 1), append(shared, "--upstream", service(t, mirror))...)
	equal(t, "the next gateway", next.get("/").status, http.StatusOK)
}

func TestStoppingWaitsForRedisToTakeWhatItMissed(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	network, upstream := server.Proxy(), service(t, mirror)
	g := start(t, perHour(10), "--redis", network.URL(), "--redis-timeout", "20s", "--upstream", upstream)
	g.get("/")
	network.Down()
	g.get("/")
	g.get("/")
	network.Up()
	g.stop()
	next := start(t, perHour(10), "--redis", server.URL(), "--redis-timeout", "20s", "--upstream", upstream)
	equal(t, "the use", next.used("api", ""), 3)
}

func TestGatewaysShareCountsWithinANamespace(t *testing.T) {
	args := []string{"--upstream", service(t, mirror), "--redis-timeout", "20s", "--redis-url-file", writeFile(t, "url", redistest.Start(t).URL()+"\n")}
	equal(t, "the first", start(t, perHour(1), args...).get("/").status, http.StatusOK)
	equal(t, "the second", start(t, perHour(1), args...).get("/").status, http.StatusTooManyRequests)
	equal(t, "another namespace", start(t, perHour(1), append(args, "--redis-namespace", "other")...).get("/").status, http.StatusOK)
}

func TestOperatorListener(t *testing.T) {
	const token = "the-operators-own-token"
	args := []string{"--upstream", service(t, mirror), "--admin-listen", "127.0.0.1:0"}
	g := start(t, perHour(10), append(args, "--admin-token-file", writeFile(t, "token", token+"\r\n"))...)
	ask := func(path string, headers ...string) answer {
		return g.send(http.MethodGet, g.log.urlFor(t, "operators")+path, nil, headers...)
	}
	equal(t, "/metrics of callers", g.get("/metrics").received(t).Target, "/metrics")
	equal(t, "metrics name the policy", strings.Contains(ask("/metrics").body, `policy="api"`), true)
	equal(t, "health", ask("/healthz").body, `{"status":"ok"}`+"\n")
	equal(t, "the page with no token", ask("/").status, http.StatusUnauthorized)
	equal(t, "the page", ask("/", "Authorization: Bearer "+token).status, http.StatusOK)
	equal(t, "the token is in the log", strings.Contains(g.log.String(), token), false)

	writeFile(t, g.path, "policy {")
	g.reload()
	equal(t, "health after a bad file", ask("/healthz").body, `{"status":"degraded","failing":["reload"]}`+"\n")

	g = start(t, perHour(10), args...)
	equal(t, "the page where no token is set", ask("/", "Authorization: Bearer ").status, http.StatusNotFound)
}
