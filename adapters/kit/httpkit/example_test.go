package httpkit_test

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

// A minimal adapter, under a policy that has to see each response's status.
func ExampleWatch() {
	engine, err := core.New(core.Config{
		Policies: []core.Policy{{
			Name:        "failures",
			Algorithm:   core.FixedWindow{Limit: 1, Window: time.Minute},
			CountStatus: []string{"401"},
		}},
		Global: []string{"failures"},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()

	type option func(*kit.Options[*http.Request, func()])
	mount := kit.Middleware(engine, []option{})
	var exchanges httpkit.Exchanges[*http.Request]

	serve := func(w http.ResponseWriter, r *http.Request, status int) {
		x := exchanges.Enter(r, r, w, r)
		defer x.Leave()
		if mount.Decide(&x.Exchange, x) != driver.Admitted {
			x.Respond()
			return
		}
		x.SetHeaders(w.Header())
		if x.Hold() == nil {
			w.WriteHeader(status)
			return
		}
		hold, watched := httpkit.Watch(w, r, x.Hold())
		defer hold.FinishIfPanicking()
		watched.WriteHeader(status) // the handler runs here
		hold.Returned(r.Context())
	}

	for _, status := range []int{200, 200, 401, 200} {
		w := httptest.NewRecorder()
		serve(w, httptest.NewRequest(http.MethodPost, "/login", nil), status)
		fmt.Println(w.Code)
	}
	// Output:
	// 200
	// 200
	// 401
	// 429
}
