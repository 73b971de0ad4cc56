//go:build soak

package soak

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/gofiber/fiber/v2"
	fiberrecover "github.com/gofiber/fiber/v2/middleware/recover"
	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	echolimit "github.com/penstock-go/penstock/adapters/echo"
	fiberlimit "github.com/penstock-go/penstock/adapters/fiber"
	ginlimit "github.com/penstock-go/penstock/adapters/gin"
	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/cmd/penstock/internal/gateway"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/prommetrics"
	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/dsl"
)

const (
	workTime    = 150 * time.Millisecond
	streamParts = 3
	realCost    = 3
	jwtSecret   = "the soak signs its own tokens with this"
)

// target is a service under test. Each has its own engine, and its own namespace in Redis.
type target struct {
	name, url, metricsURL string
	engine                *core.Engine // nil for the gateway
	// bill returns what the target's events have said so far.
	bill func() *bill
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startTargets(t *testing.T, policyFile, redisURL string) []target {
	targets := []target{startGateway(t, policyFile, redisURL)}
	for _, adapter := range []struct {
		name  string
		start func(*testing.T, *core.Engine) string
	}{{"stdlib", startStdlib}, {"gin", startGin}, {"echo", startEcho}, {"fiber", startFiber}} {
		events := newBill()
		engine := openEngine(t, policyFile, redisURL, adapter.name, core.OnUsage(events.addUsage), core.OnThreshold(events.addThreshold))
		must(t, dsl.Watch(t.Context(), engine, policyFile))
		registry := prometheus.NewRegistry()
		registry.MustRegister(prommetrics.New(engine))
		targets = append(targets, target{
			name: adapter.name, url: adapter.start(t, engine), metricsURL: serve(t, promhttp.HandlerFor(registry, promhttp.HandlerOpts{})),
			engine: engine, bill: func() *bill { return events },
		})
	}
	return targets
}

func openEngine(t *testing.T, policyFile, redisURL, namespace string, options ...core.Option) *core.Engine {
	client, err := redisstore.Connect(redisURL)
	must(t, err)
	t.Cleanup(func() { client.Close() })
	options = append(options, core.WithStore(redisstore.New(client, namespace)), core.WithLogger(slog.New(slog.DiscardHandler)))
	engine, err := dsl.Open(policyFile, options...)
	must(t, err)
	t.Cleanup(func() { engine.Close() })
	return engine
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // the handlers' panics
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

// act does what a path stands for, short of streaming, and returns the status.
func act(path string, settle func(policy string, cost int64) error) int {
	switch path {
	case "/work/panic", "/local/panic", "/database/panic":
		panic("the handler's own bug")
	case "/work/slow", "/local/slow", "/database/slow":
		time.Sleep(workTime)
	case "/login":
		return http.StatusUnauthorized
	case "/chat":
		if settle("tokens", realCost) != nil {
			return http.StatusNotImplemented // which no client expects
		}
	}
	return http.StatusOK
}

const streamPath = "/work/stream"

func stream(w io.Writer, flush func() error) {
	for range streamParts {
		fmt.Fprintln(w, "data")
		if flush() != nil {
			return
		}
		time.Sleep(workTime / streamParts)
	}
}

func respond(w http.ResponseWriter, r *http.Request, settle func(string, int64) error) {
	w.Header().Set(allowOrigin, "*")
	w.WriteHeader(act(r.URL.Path, settle))
	if r.URL.Path == streamPath {
		stream(w, http.NewResponseController(w).Flush)
	}
}

const (
	userHeader  = "X-User"
	allowOrigin = "Access-Control-Allow-Origin"
)

func identify(r *http.Request) core.Identity { return core.Identity{User: r.Header.Get(userHeader)} }

func startStdlib(t *testing.T, engine *core.Engine) string {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { respond(w, r, httplimit.From(r).Settle) })
	return serve(t, httplimit.BeforeAuth(engine)(httplimit.Middleware(engine, httplimit.WithIdentity(identify))(handler)))
}

func startGin(t *testing.T, engine *core.Engine) string {
	gin.SetMode(gin.ReleaseMode)
	app := gin.New()
	app.Use(gin.RecoveryWithWriter(nil), ginlimit.BeforeAuth(engine),
		ginlimit.Middleware(engine, ginlimit.WithIdentity(func(c *gin.Context) core.Identity { return identify(c.Request) })))
	app.Any("/*path", func(c *gin.Context) { respond(c.Writer, c.Request, ginlimit.From(c).Settle) })
	return serve(t, app)
}

func startEcho(t *testing.T, engine *core.Engine) string {
	app := echo.New()
	app.Use(echolimit.BeforeAuth(engine),
		echolimit.Middleware(engine, echolimit.WithIdentity(func(c echo.Context) core.Identity { return identify(c.Request()) })))
	app.Any("/*", func(c echo.Context) error {
		respond(c.Response(), c.Request(), echolimit.From(c).Settle)
		return nil
	})
	return serve(t, app)
}

func startFiber(t *testing.T, engine *core.Engine) string {
	app := fiber.New(fiber.Config{DisableStartupMessage: true})
	app.Use(fiberrecover.New(), fiberlimit.BeforeAuth(engine),
		fiberlimit.Middleware(engine, fiberlimit.WithIdentity(func(c *fiber.Ctx) core.Identity { return core.Identity{User: c.Get(userHeader)} })))
	app.All("/*", func(c *fiber.Ctx) error {
		c.Set(allowOrigin, "*")
		c.Status(act(c.Path(), fiberlimit.From(c).Settle))
		if c.Path() == streamPath {
			c.Context().SetBodyStreamWriter(func(w *bufio.Writer) { stream(w, w.Flush) })
		}
		return nil
	})
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go func() { _ = app.Listener(socket) }()
	t.Cleanup(func() { must(t, app.ShutdownWithTimeout(10*time.Second)) })
	return "http://" + socket.Addr().String()
}

func startGateway(t *testing.T, policyFile, redisURL string) target {
	upstream := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close") // or the gateway's idle connections would pass for a leak
		if r.URL.Path == "/chat" && r.Header.Get(userHeader) == "" {
			// The others report their cost in a header; these answer as a language model does.
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprintf(w, "data: {\"choices\":[],\"usage\":{\"total_tokens\":%d}}\n\n", realCost)
			return
		}
		respond(w, r, func(policy string, cost int64) error {
			w.Header().Set("Penstock-Settle", policy+"="+strconv.FormatInt(cost, 10))
			return nil
		})
	}))
	accounts := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		fmt.Fprintf(w, `{"user": %q}`, r.Header.Get(userHeader))
	}))
	events := filepath.Join(t.TempDir(), "events.jsonl")
	t.Setenv("PENSTOCK_JWT_SECRET", jwtSecret)
	t.Setenv("GOGC", "100") // keeps the gateway's ballast out of the figures
	logs, logWriter := io.Pipe()
	cmd := gateway.Command()
	cmd.SetErr(logWriter)
	cmd.SetArgs([]string{
		policyFile, "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--upstream", upstream, "--log-json",
		"--redis", redisURL, "--redis-namespace", "gateway", "--jwt-issuer", "soak", "--jwt-audience", "soak",
		"--identity-url", accounts, "--identity-header", userHeader, "--identity-ttl", "1s", "--settle-llm", "tokens", "--events", events,
	})
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() {
		err := cmd.ExecuteContext(ctx)
		logWriter.CloseWithError(err)
		ended <- err
	}()

	found := target{name: "gateway", bill: func() *bill { return readBill(t, events) }}
	for lines := json.NewDecoder(logs); found.url == ""; {
		var line struct{ Msg, URL string }
		if err := lines.Decode(&line); err != nil {
			logs.Close()
			stop()
			t.Fatalf("the gateway did not start: %v", <-ended)
		}
		switch line.Msg {
		case "penstock: serving operators":
			found.metricsURL = line.URL + "/metrics"
		case "penstock: serving callers":
			found.url = line.URL
		}
	}
	go func() { _, _ = io.Copy(io.Discard, logs) }()
	t.Cleanup(func() { stop(); must(t, <-ended) })
	return found
}
