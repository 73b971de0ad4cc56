package kit_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/penstock-go/penstock/adapters/kit"
	"github.com/penstock-go/penstock/adapters/kit/httpkit"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// Context stands for a framework's type for a request.
type Context struct {
	Writer  http.ResponseWriter
	Request *http.Request
}

type Option func(*kit.Options[*Context, func(*Context, *core.Rejection)])

var exchanges httpkit.Exchanges[*Context]

// Middleware is the adapter.
func Middleware(engine *core.Engine, opts ...Option) func(c *Context, next func()) {
	mount := kit.Middleware(engine, opts)
	return func(c *Context, next func()) {
		x := exchanges.Enter(c, c, c.Writer, c.Request)
		defer x.Leave()
		if mount.Decide(&x.Exchange, x) != driver.Admitted {
			x.Respond()
			return
		}
		x.SetHeaders(c.Writer.Header())
		if x.Hold() == nil {
			next()
			return
		}
		hold, watched := httpkit.Watch(c.Writer, c.Request, x.Hold())
		c.Writer = watched
		defer hold.FinishIfPanicking()
		next()
		hold.Returned(c.Request.Context())
	}
}

// An adapter for a framework that is built on net/http.
func Example() {
	engine, err := core.New(core.Config{
		Policies: []core.Policy{{Name: "api", Algorithm: core.FixedWindow{Limit: 2, Window: time.Minute}}},
		Global:   []string{"api"},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()

	limit := Middleware(engine)
	for range 3 {
		w := httptest.NewRecorder()
		c := &Context{w, httptest.NewRequest(http.MethodGet, "/", nil)}
		limit(c, func() { c.Writer.WriteHeader(http.StatusOK) })
		fmt.Println(w.Code, w.Header().Get("X-RateLimit-Remaining"))
	}
	// Output:
	// 200 1
	// 200 0
	// 429 0
}
