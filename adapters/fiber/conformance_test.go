package fiberlimit_test

import (
	"bufio"
	"net"
	"testing"

	"github.com/gofiber/fiber/v2"
	recovery "github.com/gofiber/fiber/v2/middleware/recover"

	fiberlimit "github.com/penstock-go/penstock/adapters/fiber"
	"github.com/penstock-go/penstock/conformance"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/internal/everystore"
)

func TestConformance(t *testing.T) { everystore.Run(t, suiteApp(fiber.Config{})) }

func TestConformanceWithUnescapedPaths(t *testing.T) {
	conformance.Run(t, conformance.Harness{Build: suiteApp(fiber.Config{UnescapePath: true})}, "spellings/")
}

func TestConformanceWithStreamedBodies(t *testing.T) {
	conformance.Run(t, conformance.Harness{Build: suiteApp(fiber.Config{StreamRequestBody: true})}, "bodies/", "logins/")
}

func suiteApp(config fiber.Config) func(conformance.App) conformance.Server {
	return func(app conformance.App) conformance.Server {
		router := fiber.New(config)
		router.Use(recovery.New())
		if app.Log != nil {
			router.Use(func(c *fiber.Ctx) (err error) {
				err = c.Next()
				if err != nil {
					err = router.ErrorHandler(c, err)
				}
				app.Log(c.Response().StatusCode())
				return err
			})
		}
		for _, layer := range suiteAdapter.Chain(app.Engine, app.Use) {
			router.Use(layer)
		}
		for _, route := range app.Routes {
			handlers := append(suiteAdapter.Chain(app.Engine, route.Use), func(c *fiber.Ctx) error { return runSuiteCall(c, route.Handle) })
			switch route.Method {
			case "":
				router.All(route.Path, handlers...)
			case fiber.MethodGet:
				router.Get(route.Path, handlers...) // which adds HEAD
			default:
				router.Add(route.Method, route.Path, handlers...)
			}
		}
		router.Handler() // builds the routing tree
		return router.Server()
	}
}

var suiteAdapter = conformance.Adapter[fiber.Handler, fiberlimit.Option]{
	Middleware: fiberlimit.Middleware, BeforeAuth: fiberlimit.BeforeAuth, Require: fiberlimit.Require, WithAdmission: fiberlimit.WithAdmission,
	WithIdentity: func(identify func(conformance.Call) core.Identity) fiberlimit.Option {
		return fiberlimit.WithIdentity(func(c *fiber.Ctx) core.Identity { return identify(&suiteCall{c: c}) })
	},
	WithRejectHandler: func(reject func(conformance.Call, *core.Rejection)) fiberlimit.Option {
		return fiberlimit.WithRejectHandler(func(c *fiber.Ctx, r *core.Rejection) error {
			return runSuiteCall(c, func(call conformance.Call) { reject(call, r) })
		})
	},
	Guard: func(admits func(conformance.Call) bool) fiber.Handler {
		return func(c *fiber.Ctx) error {
			if call := (&suiteCall{c: c}); !admits(call) {
				return call.err
			}
			return c.Next()
		}
	},
}

type suiteCall struct {
	c   *fiber.Ctx
	err error // for the handler to return
}

func runSuiteCall(c *fiber.Ctx, handle func(conformance.Call)) error {
	call := &suiteCall{c: c}
	handle(call)
	return call.err
}

func (s *suiteCall) Header(name string) string { return s.c.Get(name) }

func (s *suiteCall) Param(name string) string { return s.c.Params(name) }

func (s *suiteCall) Body() ([]byte, error) { return s.c.Body(), nil }

func (s *suiteCall) Bind(login *conformance.Login) error { return s.c.BodyParser(login) }

func (s *suiteCall) FormValue(name string) string { return s.c.FormValue(name) }

func (s *suiteCall) Admission() *core.Admission { return fiberlimit.From(s.c) }

func (s *suiteCall) Respond(status int, body string) { s.err = s.c.Status(status).SendString(body) }

func (s *suiteCall) AddHeader(name, value string) { s.c.Response().Header.Add(name, value) }

func (s *suiteCall) Fail(status int) { s.err = fiber.NewError(status) }

func (s *suiteCall) Stream(write func(send func(string) error)) {
	s.c.Context().SetBodyStreamWriter(func(w *bufio.Writer) {
		write(func(piece string) error {
			_, _ = w.WriteString(piece) // Flush returns its error
			return w.Flush()
		})
	})
}

// Upgrade always detaches, as fasthttp hands the connection over after the handler.
func (s *suiteCall) Upgrade(serve func(net.Conn), _ bool) {
	s.c.Set(fiber.HeaderConnection, "Upgrade")
	s.c.Set(fiber.HeaderUpgrade, "websocket")
	s.c.Status(fiber.StatusSwitchingProtocols).Context().Hijack(serve)
}

func (s *suiteCall) Reroute(path string) {
	s.c.Path(path)
	s.err = s.c.RestartRouting()
}
