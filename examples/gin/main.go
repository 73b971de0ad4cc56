// This is a small shop on gin, limited by policies/shop.hcl.
package main

import (
	"log"
	"net/http"

	"github.com/gin-gonic/gin"

	ginlimit "github.com/penstock-go/penstock/adapters/gin"
	"github.com/penstock-go/penstock/internal/shop"
)

func main() {
	engine, listener := shop.Start()

	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.Use(gin.Recovery(), ginlimit.Middleware(engine))
	for path, answer := range shop.Endpoints {
		router.GET(path, func(c *gin.Context) { c.JSON(http.StatusOK, answer) })
	}

	shop.Announce(listener, "")
	log.Fatal(router.RunListener(listener))
}
