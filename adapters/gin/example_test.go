package ginlimit_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/gin-gonic/gin"

	ginlimit "github.com/penstock-go/penstock/adapters/gin"
	"github.com/penstock-go/penstock/core"
)

func ExampleMiddleware() {
	engine, err := core.New(core.Config{
		Policies: []core.Policy{{Name: "api", Algorithm: core.FixedWindow{Limit: 2, Window: time.Minute}}},
		Routes:   []core.Route{{Pattern: "/api/*", Policies: []string{"api"}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()

	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.Use(ginlimit.Middleware(engine))
	router.GET("/api/products", func(c *gin.Context) { c.String(http.StatusOK, "teapot") })

	for range 3 {
		w := httptest.NewRecorder()
		router.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/api/products", nil))
		fmt.Println(w.Code, w.Header().Get("X-RateLimit-Remaining"))
	}
	// Output:
	// 200 1
	// 200 0
	// 429 0
}

// A policy reserves an estimate from each user's budget, and the handler reports the real cost.
func ExampleFrom() {
	engine, err := core.New(core.Config{Policies: []core.Policy{{
		Name:      "tokens",
		Algorithm: core.FixedWindow{Limit: 1000, Window: time.Hour},
		Key:       core.User(),
		Estimate:  core.Int(100),
	}}})
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()

	identify := func(*gin.Context) core.Identity { return core.Identity{User: "ann"} } // as your authentication found
	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.POST("/chat", ginlimit.Require(engine, "tokens", ginlimit.WithIdentity(identify)), func(c *gin.Context) {
		if err := ginlimit.From(c).Settle("tokens", 30); err != nil {
			log.Print(err)
		}
	})

	for range 2 {
		w := httptest.NewRecorder()
		router.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/chat", nil))
		fmt.Println(w.Header().Get("X-RateLimit-Remaining"))
	}
	// Output:
	// 900
	// 870
}
