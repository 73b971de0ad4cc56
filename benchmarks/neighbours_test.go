package benchmarks

import (
	"net/http"
	"slices"

	"github.com/gin-gonic/gin"
	"github.com/gofiber/fiber/v2"
	"github.com/labstack/echo/v4"
)

// A limiter is seldom a service's only middleware. So every server has one before it, which
// sets a header and looks at the status afterwards, and one after it, which only passes the
// request on. That one must stay cheap: a refusal skips it, and would seem cheaper by as much.

const outerHeader = "X-Frame-Options"

var (
	outerValue = []string{"DENY"}
	// lastStatus stands for an access log.
	lastStatus int
)

// between lists the middleware under test between its two neighbours.
func between[M any](outer M, middleware []M, inner M) []M {
	return slices.Concat([]M{outer}, middleware, []M{inner})
}

// loggedWriter hides the server's writer, as logging middleware does.
type loggedWriter struct {
	http.ResponseWriter
	status int
}

func (w *loggedWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *loggedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func outerStdlib(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header()[outerHeader] = outerValue
		logged := &loggedWriter{ResponseWriter: w}
		next.ServeHTTP(logged, r)
		lastStatus = logged.status
	})
}

func innerStdlib(next http.Handler) http.Handler { return http.HandlerFunc(next.ServeHTTP) }

func outerGin(c *gin.Context) {
	c.Writer.Header()[outerHeader] = outerValue
	c.Next()
	lastStatus = c.Writer.Status()
}

func innerGin(c *gin.Context) { c.Next() }

func outerEcho(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		c.Response().Header()[outerHeader] = outerValue
		err := next(c)
		lastStatus = c.Response().Status
		return err
	}
}

func innerEcho(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error { return next(c) }
}

func outerFiber(c *fiber.Ctx) error {
	c.Set(outerHeader, outerValue[0])
	err := c.Next()
	lastStatus = c.Response().StatusCode()
	return err
}

func innerFiber(c *fiber.Ctx) error { return c.Next() }
