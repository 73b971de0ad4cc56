package driver_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/netip"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// login is a core.Request, as an adapter would make it from its server's own type.
type login struct{ peer string }

func (login) Method() string               { return http.MethodPost }
func (login) Host() string                 { return "example.com" }
func (login) Path() (raw, routed string)   { return "/login", "" }
func (login) Query() string                { return "" }
func (l login) Peer() (netip.Addr, string) { return netip.Addr{}, l.peer }
func (login) Header(string) []string       { return nil }
func (login) Body(int64) ([]byte, error)   { return nil, nil }
func (login) Identity() core.Identity      { return core.Identity{} }

// All that an adapter does: decide, wait if need be, run the handler, and finish the hold.
func Example() {
	engine, err := core.New(core.Config{
		Policies: []core.Policy{{Name: "failures", Algorithm: core.FixedWindow{Limit: 1, Window: time.Minute}, CountStatus: []string{"401"}}},
		Routes:   []core.Route{{Pattern: "POST /login", Policies: []string{"failures"}}},
	}, core.WithClock(core.NewManualClock(time.Now())))
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()
	mount, err := driver.NewMount(engine, driver.MountConfig{})
	if err != nil {
		fmt.Println(err)
		return
	}

	serve := func(ctx context.Context, handlerStatus int) {
		var x driver.Exchange
		outcome := mount.Decide(&x, login{peer: "192.0.2.1:4711"})
		if outcome == driver.Queued {
			outcome = x.Wait(ctx)
		}
		header := make(http.Header)
		x.SetHeaders(header)
		if outcome != driver.Admitted {
			fmt.Println("the limiter answers", x.Status(), "with Retry-After", header.Get("Retry-After"))
			return
		}
		fmt.Println("the handler answers", handlerStatus)
		if hold := x.Hold(); hold != nil {
			hold.Finish(handlerStatus)
		}
	}
	serve(context.Background(), http.StatusOK)
	serve(context.Background(), http.StatusUnauthorized)
	serve(context.Background(), http.StatusOK)
	// Output:
	// the handler answers 200
	// the handler answers 401
	// the limiter answers 429 with Retry-After 60
}
