package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/internal/redistest"
)

// fleet is two instances on one Redis, which take requests in turn.
type fleet struct {
	t       *testing.T
	clock   *core.ManualClock
	servers []*httptest.Server
	sent    int
	events  bytes.Buffer
}

func startFleet(t *testing.T) *fleet {
	f := &fleet{t: t, clock: core.NewManualClock(time.Date(2027, 2, 10, 0, 0, 0, 0, time.UTC))}
	redis, events := redistest.Start(t), slog.New(slog.NewTextHandler(&f.events, nil))
	for range 2 {
		shared := redisstore.New(redis.Client(), "billing", redisstore.WithTimeout(time.Minute))
		engine, err := open(events, core.WithStore(shared), core.WithClock(f.clock))
		if err != nil {
			t.Fatal(err)
		}
		server := httptest.NewServer(newAPI(engine))
		t.Cleanup(func() { engine.Close() })
		t.Cleanup(server.Close)
		f.servers = append(f.servers, server)
	}
	return f
}

// expect reads the whole response. That ends only after the middleware has settled.
func (f *fleet) expect(status int, key, method, path, body string) []byte {
	f.t.Helper()
	f.sent++
	request, err := http.NewRequestWithContext(f.t.Context(), method, f.servers[f.sent%2].URL+path, strings.NewReader(body))
	if err != nil {
		f.t.Fatal(err)
	}
	request.Header.Set("X-Api-Key", key)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		f.t.Fatal(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		f.t.Fatalf("%s %s: got %d and %v, want %d", method, path, response.StatusCode, err, status)
	}
	return answer
}

// chat uses twice as many tokens as it has words.
func (f *fleet) chat(status int, key string, words int) {
	f.t.Helper()
	f.expect(status, key, "POST", "/v1/chat", fmt.Sprintf(`{"prompt": %q, "max_tokens": %d}`, strings.Repeat("a ", words), words))
}

func (f *fleet) expectUsage(key, want string) {
	f.t.Helper()
	var budgets []core.BudgetStats
	if err := json.Unmarshal(f.expect(200, key, "GET", "/v1/usage", ""), &budgets); err != nil {
		f.t.Fatal(err)
	}
	calls, tokens := budgets[0], budgets[1]
	got := fmt.Sprintf("%d calls, %d of %d tokens, %d over, until %s",
		calls.Used, tokens.Used, tokens.Limit, tokens.Overage, tokens.ResetAt.Format(time.DateTime))
	if got != want {
		f.t.Errorf("got %q, want %q", got, want)
	}
}

func (f *fleet) expectEvents(want ...string) {
	f.t.Helper()
	for _, server := range f.servers {
		server.Close() // so that no handler still writes
	}
	var got []string
	for line := range strings.Lines(f.events.String()) {
		_, event, _ := strings.Cut(strings.TrimSpace(line), "msg=")
		got = append(got, event)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		f.t.Errorf("got the events %q, want %q", got, want)
	}
}

func TestTheFreePlanEndsAtItsQuota(t *testing.T) {
	f := startFleet(t)
	f.expect(401, "key-nobody", "GET", "/v1/items", "")
	f.expect(200, "key-tinker", "GET", "/v1/items", "")
	f.chat(200, "key-tinker", 10_000)
	f.chat(429, "key-tinker", 1)
	f.expectUsage("key-tinker", "2 calls, 20000 of 20000 tokens, 0 over, until 2027-02-28 00:00:00")

	f.clock.Advance(18 * 24 * time.Hour)
	f.chat(200, "key-tinker", 1)
	f.expectUsage("key-tinker", "1 calls, 2 of 20000 tokens, 0 over, until 2027-03-31 00:00:00")
	f.expectEvents("threshold org=tinker policy=tokens percent=80", "threshold org=tinker policy=tokens percent=100")
}

func TestTheProPlanIsBilledForOverage(t *testing.T) {
	f := startFleet(t)
	for range 3 {
		f.chat(200, "key-acme", 200_000)
	}
	f.expectUsage("key-acme", "3 calls, 1200000 of 1000000 tokens, 200000 over, until 2027-02-15 09:00:00")
	f.expectEvents(
		"threshold org=acme policy=tokens percent=80",
		"overage org=acme policy=tokens amount=200000",
		"threshold org=acme policy=tokens percent=100",
	)
}
