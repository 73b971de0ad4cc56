package admin_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/admin"
)

// The page is at /limits/. A script can ask its API what the search box asks.
func Example() {
	engine, err := core.New(core.Config{Policies: []core.Policy{
		{Name: "api", Algorithm: core.FixedWindow{Limit: 2, Window: time.Hour}},
	}})
	if err != nil {
		log.Fatal(err)
	}

	page, err := admin.New(engine, admin.Token("a-long-random-secret"))
	if err != nil {
		log.Fatal(err)
	}
	ops := http.NewServeMux()
	ops.Handle("/limits/", page)

	// Ann uses up her limit.
	if _, err := engine.Acquire(context.Background(), core.Caller{User: "ann"}, 2, "api"); err != nil {
		log.Fatal(err)
	}

	request := httptest.NewRequest(http.MethodPost, "/limits/api/search", strings.NewReader(`{"search": "ann"}`))
	request.Header.Set("Authorization", "Bearer a-long-random-secret")
	response := httptest.NewRecorder()
	ops.ServeHTTP(response, request)

	var found struct {
		Verdict struct{ Status, Policy, Because string }
	}
	if err := json.NewDecoder(response.Body).Decode(&found); err != nil {
		log.Fatal(err)
	}
	fmt.Println(found.Verdict.Status, "under", found.Verdict.Policy, "because", found.Verdict.Because)
	// Output: refused under api because they have used up the limit of 2
}

// Behind a proxy that signs staff in, the page goes by the name that the proxy adds, and asks for no password.
func ExampleWithOperator() {
	engine, err := core.New(core.Config{Policies: []core.Policy{
		{Name: "api", Algorithm: core.FixedWindow{Limit: 100, Window: time.Minute}},
	}})
	if err != nil {
		log.Fatal(err)
	}

	staff := func(r *http.Request) string { return r.Header.Get("X-Signed-In-User") }
	isStaff := func(r *http.Request) bool { return staff(r) != "" }
	page, err := admin.New(engine, isStaff, admin.WithOperator(staff), admin.WithChallenge(""))
	if err != nil {
		log.Fatal(err)
	}

	stranger := httptest.NewRecorder()
	page.ServeHTTP(stranger, httptest.NewRequest(http.MethodGet, "/", nil))
	fmt.Println(stranger.Code)
	// Output: 403
}
