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
		engine := openEngine(t, policyFile, redisURL, adapter.name)
		must(t, dsl.Watch(t.Context(), engine, policyFile))
		registry := prometheus.NewRegistry()
		registry.MustRegister(prommetrics.New(engine))
		targets = append(targets, target{adapter.name, adapter.start(t, engine), serve(t, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))})
	}
	return targets
}

func openEngine(t *testing.T, policyFile, redisURL, namespace string) *core.Engine {
	client, err := redisstore.Connect(redisURL)
	must(t, err)
	t.Cleanup(func() { client.Close() })
	engine, err := dsl.Open(policyFile, core.WithStore(redisstore.New(client, namespace)), core.WithLogger(slog.New(slog.DiscardHandler)))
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
	case "/work/panic", "/local/panic":
		panic("the handler's own bug")
	case "/work/slow", "/local/slow":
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
		if fmt.Fprintln(w, "data"); flush() != nil {
			return
		}
		time.Sleep(workTime / streamParts)
	}
}

func respond(w http.ResponseWriter, r *http.Request, settle func(string, int64) error) {
	if w.WriteHeader(act(r.URL.Path, settle)); r.URL.Path == streamPath {
		stream(w, http.NewResponseController(w).Flush)
	}
}

const userHeader = "X-User"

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
		if c.Status(act(c.Path(), fiberlimit.From(c).Settle)); c.Path() == streamPath {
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
		respond(w, r, func(policy string, cost int64) error {
			w.Header().Set("Penstock-Settle", policy+"="+strconv.FormatInt(cost, 10))
			return nil
		})
	}))
	t.Setenv("PENSTOCK_JWT_SECRET", jwtSecret)
	t.Setenv("GOGC", "100") // keeps the gateway's ballast out of the figures
	logs, logWriter := io.Pipe()
	cmd := gateway.Command()
	cmd.SetErr(logWriter)
	cmd.SetArgs([]string{
		policyFile, "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", "--upstream", upstream, "--log-json",
		"--redis", redisURL, "--redis-namespace", "gateway", "--jwt-issuer", "soak", "--jwt-audience", "soak",
	})
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() {
		err := cmd.ExecuteContext(ctx)
		logWriter.CloseWithError(err)
		ended <- err
	}()

	found := target{name: "gateway"}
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
