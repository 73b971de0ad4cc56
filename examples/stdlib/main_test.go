package main

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/penstock-go/penstock/internal/redistest"
	"github.com/penstock-go/penstock/internal/shoptest"
	"github.com/penstock-go/penstock/policies"
)

func TestMain(m *testing.M) { shoptest.Main(m, main) }

func TestEleventhRequestIsRefused(t *testing.T) { shoptest.Start(t).ExpectLimit(t) }

func TestPolicyFlag(t *testing.T) {
	path := filepath.Join(t.TempDir(), "off.hcl")
	if err := os.WriteFile(path, append([]byte("enabled = false\n"), policies.Shop...), 0o600); err != nil {
		t.Fatal(err)
	}
	shoptest.Start(t, "-policy", path).Expect(t, 11, "/api/products", http.StatusOK)
}

func TestShopsShareRedis(t *testing.T) {
	url := redistest.Start(t).URL()
	first, second := shoptest.Start(t, "-redis", url), shoptest.Start(t, "-redis", url)
	first.Expect(t, 10, "/api/products", http.StatusOK)
	second.Expect(t, 1, "/api/products", http.StatusTooManyRequests)
}
