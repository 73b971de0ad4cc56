package overload

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/internal/redistest"
)

// The real server's bottleneck is its pool of connections to a database. Redis plays
// the database: a query is a BLPOP on an empty list, which keeps its connection until it times out.
const (
	poolSize    = 10
	meanQuery   = 100 * time.Millisecond
	realLoad    = 2
	realLength  = 40 * time.Second
	realTimeout = 5 * time.Second
)

// TestRealServer sends a server twice what it can do, over real sockets and in real time.
func TestRealServer(t *testing.T) {
	skipUnlessAsked(t)
	database := redistest.Start(t, "hz 500")
	for _, mode := range []core.Mode{core.Enforce, core.Off} {
		t.Run(string(mode), func(t *testing.T) {
			pool := redis.NewClient(&redis.Options{Addr: database.Addr, PoolSize: poolSize, PoolTimeout: realTimeout})
			defer pool.Close()
			policy := core.Policy{Name: "database", Mode: mode, Key: core.Everyone(), Algorithm: core.Concurrency{Limit: 1000, Adaptive: &core.Adaptive{}}}
			engine := must(core.New(core.Config{Policies: []core.Policy{policy}, Global: []string{policy.Name}}))
			defer engine.Close()
			server := httptest.NewServer(httplimit.Middleware(engine)(query(pool)))
			defer server.Close()

			inTime := sendLoad(t.Context(), server.URL)
			capacity := poolSize * realLength.Seconds() / meanQuery.Seconds()
			fmt.Printf("%s: %d answers in time, %.1f%% of the pool's capacity; the limit ends at %d\n",
				mode, inTime, 100*float64(inTime)/capacity, engine.Metrics().Policies[0].AdaptiveLimit)
		})
	}
}

func query(pool *redis.Client) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := pool.Do(r.Context(), "blpop", "nothing", r.FormValue("seconds")).Err(); !errors.Is(err, redis.Nil) {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}
}

// sendLoad counts the answers that took at most two mean queries longer than their own.
func sendLoad(ctx context.Context, url string) int64 {
	client := &http.Client{Timeout: realTimeout, Transport: &http.Transport{MaxIdleConnsPerHost: 2000}}
	defer client.CloseIdleConnections()
	random := rand.New(rand.NewPCG(1, 1))
	var inTime atomic.Int64
	var calls sync.WaitGroup
	start := time.Now()
	for due := time.Duration(0); due < realLength; due += time.Duration(random.ExpFloat64() * float64(meanQuery) / (realLoad * poolSize)) {
		own := max(time.Duration(random.ExpFloat64()*float64(meanQuery)), time.Millisecond)
		time.Sleep(due - time.Since(start))
		calls.Go(func() {
			target := url + "?seconds=" + strconv.FormatFloat(own.Seconds(), 'f', 3, 64)
			response, err := client.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, target, nil)))
			if err != nil {
				return
			}
			defer response.Body.Close()
			_, _ = io.Copy(io.Discard, response.Body)
			if response.StatusCode == http.StatusOK && time.Since(start)-due <= own+2*meanQuery {
				inTime.Add(1)
			}
		})
	}
	calls.Wait()
	return inTime.Load()
}
