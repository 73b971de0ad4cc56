package fiberlimit

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/gofiber/fiber/v2"
	"github.com/valyala/fasthttp"

	"github.com/penstock-go/penstock/adapters/internal/adaptertest"
	"github.com/penstock-go/penstock/core"
)

func appOf(config fiber.Config, middleware ...fiber.Handler) *fiber.App {
	config.DisableStartupMessage = true
	app := fiber.New(config)
	app.All("/", append(middleware, func(c *fiber.Ctx) error { return c.Send(c.Request().Body()) })...)
	return app
}

// chunkedPoster serves app, and returns a function that posts a chunked form and checks the answer.
func chunkedPoster(t *testing.T, app *fiber.App) func(header, body, trailer string, status int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = app.Listener(listener) }() // ends with the shutdown
	t.Cleanup(func() { _ = app.Shutdown() })
	return func(header, body, trailer string, status int) {
		t.Helper()
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: shop\r\nTransfer-Encoding: chunked\r\nContent-Type: %s\r\n%s\r\n%x\r\n%s\r\n0\r\n%s\r\n",
			fiber.MIMEApplicationForm, header, len(body), body, trailer)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		echoed, _ := io.ReadAll(response.Body)
		if response.StatusCode != status || (status == http.StatusOK && string(echoed) != body) {
			t.Fatalf("%s%.20s: got %d %.80s, want %d", header, body, response.StatusCode, echoed, status)
		}
	}
}

func TestAllocations(t *testing.T) {
	adaptertest.Allocations(t, 0, func(e *core.Engine) func() {
		serve, ctx := appOf(fiber.Config{}, BeforeAuth(e), Middleware(e)).Handler(), new(fasthttp.RequestCtx)
		ctx.Request.Header.SetMethod(fiber.MethodGet)
		ctx.Request.SetRequestURI("/")
		return func() {
			ctx.Response.Reset()
			serve(ctx)
		}
	})
}

func TestStreamedBodyIsLeftWhole(t *testing.T) {
	padding := "&pad=" + strings.Repeat("x", 20_000)
	post := chunkedPoster(t, appOf(fiber.Config{StreamRequestBody: true}, Middleware(adaptertest.Engine(t, 1, adaptertest.ByEmail))))
	post("", "email=ann"+padding, "", http.StatusOK)
	post("", "email=bob"+padding, "", http.StatusOK)
	post("", "email=ann"+padding, "", http.StatusTooManyRequests)

	shadow := adaptertest.Engine(t, 1, func(c *core.Config, p *core.Policy) {
		c.MaxBody, p.Key, p.Mode = 100, core.Body("email"), core.Shadow
	})
	chunkedPoster(t, appOf(fiber.Config{StreamRequestBody: true}, Middleware(shadow)))("", "email=ann"+padding, "", http.StatusOK)
}

func TestForwardedIsReadInAnyCaseAndNotFromTrailers(t *testing.T) {
	for _, asSent := range []bool{false, true} {
		engine := adaptertest.Engine(t, 1, func(c *core.Config, _ *core.Policy) {
			c.TrustedProxies, c.ClientIPHeader = []string{"loopback"}, "Forwarded"
		})
		post := chunkedPoster(t, appOf(fiber.Config{DisableHeaderNormalizing: asSent}, Middleware(engine)))
		post("forwarded: for=192.0.2.1\r\n", "a=b", "", http.StatusOK)
		post("forwarded: for=192.0.2.2\r\n", "a=b", "", http.StatusOK)
		post("forwarded: for=192.0.2.1\r\n", "a=b", "Forwarded: for=192.0.2.3\r\n", http.StatusTooManyRequests)
	}
}
