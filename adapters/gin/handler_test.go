package ginlimit

import (
	"errors"
	"net/http"
	"testing"

	"github.com/gin-gonic/gin"

	"github.com/penstock-go/penstock/adapters/internal/adaptertest"
	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/core"
)

func routerOf(handlers ...gin.HandlerFunc) *gin.Engine {
	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.Any("/", handlers...)
	return router
}

func TestAllocations(t *testing.T) {
	adaptertest.Allocations(t, 0, func(e *core.Engine) func() {
		return adaptertest.Serving(routerOf(BeforeAuth(e), Middleware(e), Require(e, "p")))
	})
}

func TestBodyBoundEarlierIsStillSeen(t *testing.T) {
	bind := func(c *gin.Context) { _ = c.ShouldBindBodyWithJSON(&struct{}{}) }
	router := routerOf(bind, Middleware(adaptertest.Engine(t, 1, adaptertest.ByEmail)))
	adaptertest.Expect(t, router, "/", `{"email":"ann"}`, http.StatusOK)
	adaptertest.Expect(t, router, "/", `{"email":"bob"}`, http.StatusOK)
	adaptertest.Expect(t, router, "/", `{"email":"ann"}`, http.StatusTooManyRequests)
}

func TestErrorAnsweredFurtherOutCounts(t *testing.T) {
	answerErrors := func(c *gin.Context) {
		c.Next()
		if len(c.Errors) > 0 {
			c.String(http.StatusUnauthorized, "no")
		}
	}
	fail := func(c *gin.Context) { _ = c.Error(errors.New("wrong password")) }
	router := routerOf(answerErrors, Middleware(adaptertest.Engine(t, 1, adaptertest.Counting401)), fail)
	adaptertest.Expect(t, router, "/", "", http.StatusUnauthorized)
	adaptertest.Expect(t, router, "/", "", http.StatusTooManyRequests)
}

func TestFromSurvivesHandleContextAndCopy(t *testing.T) {
	var router *gin.Engine
	var copied *gin.Context
	router = routerOf(Middleware(adaptertest.Engine(t, 1, nil), WithAdmission()), func(c *gin.Context) {
		copied, c.Request.URL.Path = c.Copy(), "/bare"
		router.HandleContext(c)
	})
	router.POST("/bare", func(c *gin.Context) {
		if From(c) != nil {
			c.Status(http.StatusAccepted)
		}
	})
	adaptertest.Expect(t, router, "/", "", http.StatusAccepted)
	if _, err := From(copied).Usage("p"); err != nil {
		t.Error(err)
	}
}

func TestInsideHTTPLimitChargesOnce(t *testing.T) {
	engine := adaptertest.Engine(t, 1, nil)
	h := httplimit.Middleware(engine)(routerOf(Require(engine, "p")))
	adaptertest.Expect(t, h, "/", "", http.StatusOK)
	adaptertest.Expect(t, h, "/", "", http.StatusTooManyRequests)
}
