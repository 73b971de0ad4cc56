// This is the shop behind JWT authentication, on gin: each user has a budget of
// their own. With -policy policies/auth.hcl, bad tokens are limited too.
//
// Tokens are signed with $JWT_SECRET, or else with a key made at start.
package main

import (
	"cmp"
	"crypto/rand"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/golang-jwt/jwt/v5"
	"github.com/golang-jwt/jwt/v5/request"

	ginlimit "github.com/penstock-go/penstock/adapters/gin"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/internal/shop"
)

func main() {
	engine, listener := shop.Start()
	key := []byte(cmp.Or(os.Getenv("JWT_SECRET"), rand.Text()))

	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.Use(gin.Recovery(), ginlimit.BeforeAuth(engine), authenticate(key), ginlimit.Middleware(engine, ginlimit.WithIdentity(identify)))
	for path, answer := range shop.Endpoints {
		router.GET(path, func(c *gin.Context) { c.JSON(http.StatusOK, answer) })
	}

	token, err := sign(key, "ann", time.Hour)
	if err != nil {
		log.Fatal(err)
	}
	shop.Announce(listener, "-H 'Authorization: Bearer "+token+"' ")
	log.Fatal(router.RunListener(listener))
}

// authenticate turns away a request without a good token, and keeps the claims of one that has it.
func authenticate(key []byte) gin.HandlerFunc {
	parser := jwt.NewParser(jwt.WithValidMethods([]string{"HS256"}), jwt.WithExpirationRequired())
	keyOf := func(*jwt.Token) (any, error) { return key, nil }
	return func(c *gin.Context) {
		if c.FullPath() == "/health" {
			return
		}
		claims := jwt.MapClaims{}
		_, err := request.ParseFromRequest(c.Request, request.BearerExtractor{}, keyOf, request.WithParser(parser), request.WithClaims(claims))
		if err != nil {
			c.Header("WWW-Authenticate", "Bearer")
			c.AbortWithStatus(http.StatusUnauthorized)
			return
		}
		c.Set("claims", map[string]any(claims))
	}
}

func identify(c *gin.Context) core.Identity { return core.IdentityFromClaims(c.GetStringMap("claims")) }

func sign(key []byte, user string, life time.Duration) (string, error) {
	claims := jwt.MapClaims{"sub": user, "exp": time.Now().Add(life).Unix()}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(key)
}
