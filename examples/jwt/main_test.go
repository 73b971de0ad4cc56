package main

import (
	"net/http"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/shoptest"
)

func TestMain(m *testing.M) { shoptest.Main(m, main) }

func withToken(t *testing.T, shop shoptest.Shop, key, user string, life time.Duration) shoptest.Shop {
	token, err := sign([]byte(key), user, life)
	if err != nil {
		t.Fatal(err)
	}
	shop.Authorization = "Bearer " + token
	return shop
}

func TestEachUserHasABudget(t *testing.T) {
	t.Setenv("JWT_SECRET", "secret")
	shop := shoptest.Start(t)
	withToken(t, shop, "forged", "ann", time.Hour).Expect(t, 1, "/api/products", http.StatusUnauthorized)
	withToken(t, shop, "secret", "ann", -time.Hour).Expect(t, 1, "/api/products", http.StatusUnauthorized)
	shop.ExpectLimit(t)
	withToken(t, shop, "secret", "bob", time.Hour).ExpectLimit(t)
}

func TestBadTokensAreLimitedBeforeAuthentication(t *testing.T) {
	forger := withToken(t, shoptest.Start(t, "-policy", "../../policies/auth.hcl"), "forged", "ann", time.Hour)
	forger.Expect(t, 100, "/api/products", http.StatusUnauthorized)
	forger.Expect(t, 1, "/api/products", http.StatusTooManyRequests)
}
