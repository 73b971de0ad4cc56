// Package everystore runs the conformance suite on each store of this module.
package everystore

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/penstock-go/penstock/conformance"
	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/core/store"
	"github.com/penstock-go/penstock/internal/redistest"
)

// Run runs the suite on an adapter's apps, in memory and on Redis.
func Run(t *testing.T, build func(conformance.App) conformance.Server) {
	t.Run("memory", func(t *testing.T) { conformance.Run(t, conformance.Harness{Build: build}) })
	t.Run("redis", func(t *testing.T) {
		client := redistest.Start(t).Client()
		conformance.Run(t, conformance.Harness{Build: build, Store: func() store.Store {
			// A busy machine must not look like a store that has failed.
			return redisstore.New(client, rand.Text(), redisstore.WithTimeout(20*time.Second))
		}})
	})
}
