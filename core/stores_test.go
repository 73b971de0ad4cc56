package core_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/core/store"
	"github.com/penstock-go/penstock/internal/redistest"
)

// onEachStore runs a test in memory and on Redis. Each call of fresh gives an engine counters of its own.
func onEachStore(t *testing.T, test func(t *testing.T, fresh func() core.Option)) {
	t.Run("memory", func(t *testing.T) { test(t, core.InMemory) })
	t.Run("redis", func(t *testing.T) {
		newStore := redisStores(t)
		test(t, func() core.Option { return core.WithStore(newStore()) })
	})
}

// redisStores starts a server, and makes stores on it that share nothing.
func redisStores(t *testing.T) func() store.Store {
	client, made := redistest.Start(t).Client(), 0
	return func() store.Store {
		made++
		return unwatchedStore{redisstore.New(client, fmt.Sprint("test", made), redisstore.WithTimeout(patience))}
	}
}

// unwatchedStore waits on the context inside a waiting, whose own Done must mean that the call is queued.
type unwatchedStore struct{ *redisstore.Store }

func (s unwatchedStore) Do(ctx context.Context, ops []*store.Op, at time.Time) error {
	if w, is := ctx.(*waiting); is {
		ctx = w.Context
	}
	return s.Store.Do(ctx, ops, at)
}
