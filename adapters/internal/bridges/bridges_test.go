package bridges

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/gofiber/fiber/v2"
	"github.com/gofiber/fiber/v2/middleware/adaptor"
	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	echolimit "github.com/penstock-go/penstock/adapters/echo"
	fiberlimit "github.com/penstock-go/penstock/adapters/fiber"
	ginlimit "github.com/penstock-go/penstock/adapters/gin"
	"github.com/penstock-go/penstock/adapters/internal/adaptertest"
	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/core"
)

// Each app answers /200 by writing nothing, and any other /STATUS with the framework's error for it.
var apps = map[string]func(*testing.T, *core.Engine) (url string){
	"httplimit in echo": func(t *testing.T, e *core.Engine) string {
		return serve(t, echoApp(0, echo.WrapMiddleware(httplimit.Middleware(e))))
	},
	"httplimit in echo, slow error handler": func(t *testing.T, e *core.Engine) string {
		return serve(t, echoApp(slow, echo.WrapMiddleware(httplimit.Middleware(e))))
	},
	"echolimit under ContextTimeout, slow error handler": func(t *testing.T, e *core.Engine) string {
		return serve(t, echoApp(slow, middleware.ContextTimeout(time.Minute), echolimit.Middleware(e)))
	},
	"echolimit under Gzip": func(t *testing.T, e *core.Engine) string {
		return serve(t, echoApp(0, middleware.Gzip(), echolimit.Middleware(e)))
	},
	"httplimit in fiber": func(t *testing.T, e *core.Engine) string {
		return serveFiber(t, fiberApp(adaptor.HTTPMiddleware(httplimit.Middleware(e))))
	},
	"httplimit in fiber, twice": func(t *testing.T, e *core.Engine) string {
		return serveFiber(t, fiberApp(adaptor.HTTPMiddleware(httplimit.Middleware(e)), adaptor.HTTPMiddleware(httplimit.Require(e, "p"))))
	},
	"httplimit in fiber, behind a context of its own": func(t *testing.T, e *core.Engine) string {
		limit := httplimit.Middleware(e)
		return serveFiber(t, fiberApp(adaptor.HTTPMiddleware(func(next http.Handler) http.Handler { return withValue(limit(next)) })))
	},
	"fiberlimit in FiberApp": func(t *testing.T, e *core.Engine) string {
		return serve(t, adaptor.FiberApp(fiberApp(fiberlimit.Middleware(e))))
	},
	"httplimit in gin": func(t *testing.T, e *core.Engine) string {
		limit := httplimit.Middleware(e)
		return serve(t, ginApp(func(c *gin.Context) {
			limit(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { c.Next() })).ServeHTTP(c.Writer, c.Request)
			c.Abort()
		}))
	},
	"ginlimit under a timeout, slow error handler": func(t *testing.T, e *core.Engine) string {
		return serve(t, ginApp(answerSlowly, ginTimeout, ginlimit.Middleware(e), deferAnswer))
	},
}

// slow is longer than the grace that a status has after the end of the server's own context.
const slow = 250 * time.Millisecond

func TestOnlyFailedLoginsLockOut(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // nothing may be left to the collector
	t.Run("app", func(t *testing.T) {
		for name, app := range apps {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				engine := loginEngine(t)
				url := app(t, engine)
				for _, status := range []int{200, 404, 401, 200, 404, 401} {
					get(t, url+"/"+strconv.Itoa(status), status)
					awaitPermits(t, engine, 0)
				}
				get(t, url+"/200", http.StatusTooManyRequests)
			})
		}
	})
}

func TestOnlyAnsweredPreflightsAreFree(t *testing.T) {
	// Each app allows the origin, and answers with the body that the query asks for.
	inEcho := func(c echo.Context) error {
		c.Response().Header().Set("Access-Control-Allow-Origin", "*")
		return c.String(http.StatusOK, c.QueryParam("body"))
	}
	inFiber := func(c *fiber.Ctx) error {
		c.Set("Access-Control-Allow-Origin", "*")
		return c.SendString(c.Query("body"))
	}
	for name, start := range map[string]func(*core.Engine) string{
		"httplimit in echo": func(e *core.Engine) string {
			app := echoApp(0, echo.WrapMiddleware(httplimit.Middleware(e)))
			app.OPTIONS("/", inEcho)
			return serve(t, app)
		},
		"httplimit in fiber": func(e *core.Engine) string {
			app := fiber.New(fiber.Config{DisableStartupMessage: true})
			app.Options("/", adaptor.HTTPMiddleware(httplimit.Middleware(e)), inFiber)
			return serveFiber(t, app)
		},
		"fiberlimit in FiberApp": func(e *core.Engine) string {
			app := fiber.New()
			app.Options("/", fiberlimit.Middleware(e), inFiber)
			return serve(t, adaptor.FiberApp(app))
		},
	} {
		url := start(adaptertest.Engine(t, 1, nil))
		for i, step := range []struct {
			body   string
			status int
		}{{"", 200}, {"", 200}, {"", 200}, {"goods", 200}, {"goods", 429}} {
			r, _ := http.NewRequestWithContext(t.Context(), http.MethodOptions, url+"/?body="+step.body, nil)
			r.Header = http.Header{"Origin": {"https://app.test"}, "Access-Control-Request-Method": {"PUT"}}
			r.Close = true
			response, err := http.DefaultClient.Do(r)
			if err != nil {
				t.Fatal(err)
			}
			response.Body.Close()
			if response.StatusCode != step.status {
				t.Errorf("%s, request %d: got %d, want %d", name, i+1, response.StatusCode, step.status)
			}
		}
	}
}

func TestBridgeUnderContextTimeoutLocksOut(t *testing.T) {
	engine := loginEngine(t)
	url := serve(t, echoApp(slow, middleware.ContextTimeout(time.Minute), echo.WrapMiddleware(httplimit.Middleware(engine))))
	for _, status := range []int{404, 401, 401} {
		get(t, url+"/"+strconv.Itoa(status), status)
		awaitPermits(t, engine, 0)
	}
	get(t, url+"/200", http.StatusTooManyRequests)
}

func TestPermitLastsAsLongAsAFiberStream(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	for name, start := range map[string]func(*core.Engine, fiber.Handler) string{
		"fiberlimit in FiberApp": func(e *core.Engine, h fiber.Handler) string {
			return serve(t, adaptor.FiberApp(fiberApp(fiberlimit.Middleware(e), h)))
		},
		"httplimit in fiber": func(e *core.Engine, h fiber.Handler) string {
			return serveFiber(t, fiberApp(adaptor.HTTPMiddleware(httplimit.Middleware(e)), h))
		},
	} {
		t.Run(name, func(t *testing.T) {
			engine := loginEngine(t)
			started, resume, got := make(chan struct{}), make(chan struct{}), make(chan string)
			url := start(engine, func(c *fiber.Ctx) error {
				c.Context().SetBodyStreamWriter(func(w *bufio.Writer) {
					close(started)
					<-resume
					_, _ = w.WriteString("all of it")
				})
				return nil
			})
			go func() { got <- get(t, url, http.StatusOK) }()
			<-started
			time.Sleep(20 * time.Millisecond) // for a permit that returns too early to do so
			awaitPermits(t, engine, 1)
			close(resume)
			if body := <-got; body != "all of it" {
				t.Errorf("the body is %q", body)
			}
			awaitPermits(t, engine, 0)
		})
	}
}

// loginEngine allows two 401s. Its permits show whether a request's hold has been finished.
func loginEngine(t *testing.T) *core.Engine {
	return adaptertest.Engine(t, 2, func(c *core.Config, p *core.Policy) {
		adaptertest.Counting401(c, p)
		c.Policies = append(c.Policies, core.Policy{Name: "permits", Algorithm: core.Concurrency{Limit: 9}, Key: core.Everyone()})
		c.Global = append(c.Global, "permits")
	})
}

func awaitPermits(t *testing.T, engine *core.Engine, want int64) {
	t.Helper()
	var out int64
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		out = 0
		for _, p := range engine.Metrics().Policies {
			out += p.PermitsOut
		}
		if out == want {
			return
		}
	}
	t.Fatalf("%d permits are out, want %d", out, want)
}

func get(t *testing.T, url string, status int) (body string) {
	t.Helper()
	r, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	r.Close = true
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Error(err)
		return ""
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		t.Errorf("GET %s: got %d %s, %v, want %d", url, response.StatusCode, data, err, status)
	}
	return string(data)
}

func statusIn(path string) int {
	status, _ := strconv.Atoi(strings.TrimPrefix(path, "/"))
	return status
}

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func withValue(next http.Handler) http.Handler {
	type key struct{}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), key{}, 1)))
	})
}

func echoApp(errorsTake time.Duration, use ...echo.MiddlewareFunc) *echo.Echo {
	e := echo.New()
	e.HTTPErrorHandler = func(err error, c echo.Context) {
		time.Sleep(errorsTake)
		e.DefaultHTTPErrorHandler(err, c)
	}
	e.Use(use...)
	e.GET("/*", func(c echo.Context) error {
		if status := statusIn(c.Request().URL.Path); status != http.StatusOK {
			return echo.NewHTTPError(status)
		}
		return nil
	})
	return e
}

func fiberApp(use ...fiber.Handler) *fiber.App {
	app := fiber.New(fiber.Config{DisableStartupMessage: true})
	app.Get("/*", append(use, func(c *fiber.Ctx) error {
		if status := statusIn(c.Path()); status != http.StatusOK {
			return fiber.NewError(status)
		}
		return nil
	})...)
	return app
}

func serveFiber(t *testing.T, app *fiber.App) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = app.Listener(listener) }() // ends when the listener is closed
	t.Cleanup(func() { listener.Close() })
	return "http://" + listener.Addr().String()
}

func init() { gin.SetMode(gin.ReleaseMode) }

func ginApp(use ...gin.HandlerFunc) *gin.Engine {
	router := gin.New()
	router.GET("/*rest", append(use, func(c *gin.Context) { c.Status(statusIn(c.Request.URL.Path)) })...)
	return router
}

func deferAnswer(c *gin.Context) {
	if statusIn(c.Request.URL.Path) != http.StatusOK {
		_ = c.Error(errors.New("failed"))
		c.Abort()
	}
}

func answerSlowly(c *gin.Context) {
	c.Next()
	if len(c.Errors) > 0 {
		time.Sleep(slow)
		c.String(statusIn(c.Request.URL.Path), "no")
	}
}

func ginTimeout(c *gin.Context) {
	ctx, cancel := context.WithTimeout(c.Request.Context(), time.Minute)
	defer cancel()
	c.Request = c.Request.WithContext(ctx)
	c.Next()
}
