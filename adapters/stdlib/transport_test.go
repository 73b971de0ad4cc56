package httplimit_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/redisstore"
	"github.com/penstock-go/penstock/dsl"
	"github.com/penstock-go/penstock/internal/redistest"
)

// provider answers in the process, so that time can be virtual. It sends back the
// header X-Status's status, and each other header of the request.
type provider struct {
	mu    sync.Mutex
	calls []time.Time
}

func (p *provider) RoundTrip(r *http.Request) (*http.Response, error) {
	p.mu.Lock()
	p.calls = append(p.calls, time.Now())
	p.mu.Unlock()
	response := &http.Response{StatusCode: http.StatusOK, Header: r.Header, Body: r.Body}
	switch r.Header.Get("X-Status") {
	case "429":
		response.StatusCode = http.StatusTooManyRequests
	case "none":
		return nil, errors.New("connection reset")
	}
	return response, nil
}

func pacedBy(t *testing.T, attributes string, opts ...core.Option) *core.Engine {
	t.Helper()
	config, err := dsl.Parse([]byte("policy \"p\" {\nkey = host\n"+attributes+"\n}\nroute \"/v1/*\" { policies = [policy.p] }"), "outgoing.hcl")
	if err != nil {
		t.Fatal(err)
	}
	engine, err := core.New(config, opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { engine.Close() })
	return engine
}

const (
	onePerTwoMinutes = "algorithm = \"fixed_window\"\nlimit = 1\nwindow = \"2m\"\n"
	plentyAMinute    = "algorithm = \"fixed_window\"\nlimit = 1000\nwindow = \"1m\"\n"
	oneAtATime       = "algorithm = \"concurrency\"\nlimit = 1\n"
	withQueue        = "queue { limit = 100 }"
	providerURL      = "http://provider.test/v1/messages"
)

// send makes a call with these headers, given as name and value in turn.
func send(ctx context.Context, transport http.RoundTripper, url string, headers ...string) (*http.Response, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(`{"max_tokens": 60}`))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	return (&http.Client{Transport: transport}).Do(r)
}

func sendAndClose(ctx context.Context, transport http.RoundTripper, url string, headers ...string) error {
	response, err := send(ctx, transport, url, headers...)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func expectWait(t *testing.T, transport http.RoundTripper, want time.Duration, url string, headers ...string) {
	t.Helper()
	start := time.Now()
	if err := sendAndClose(t.Context(), transport, url, headers...); err != nil || time.Since(start) != want {
		t.Errorf("%s %q: waited %v and got %v, want %v", url, headers, time.Since(start), err, want)
	}
}

func expectReason(t *testing.T, err error, want core.Reason) {
	t.Helper()
	if refused, ok := errors.AsType[*core.RefusedError](err); !ok || refused.Reason != want {
		t.Errorf("got %v, want a refusal for %s", err, want)
	}
}

func TestTransportWaitsUntilTheContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := httplimit.Transport(pacedBy(t, onePerTwoMinutes+withQueue), new(provider))
		expectWait(t, transport, 0, providerURL)
		expectWait(t, transport, 0, "http://provider.test/status")
		expectWait(t, transport, 0, "http://other.test/v1/messages")
		expectWait(t, transport, 2*time.Minute, providerURL)

		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		if err := sendAndClose(ctx, transport, providerURL); !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
		expectWait(t, transport, 30*time.Second, providerURL)
	})
}

type closeNoting struct {
	io.Reader
	closed bool
}

func (c *closeNoting) Close() error {
	c.closed = true
	return nil
}

func TestTransportRefusesWhatCannotWait(t *testing.T) {
	for reason, queue := range map[core.Reason]string{core.LimitReached: "", core.QueueTimeout: "queue {\nlimit = 5\ntimeout = \"10s\"\n}"} {
		transport := httplimit.Transport(pacedBy(t, onePerTwoMinutes+queue), new(provider))
		if err := sendAndClose(t.Context(), transport, providerURL); err != nil {
			t.Fatal(err)
		}
		body := &closeNoting{Reader: strings.NewReader("")}
		_, err := (&http.Client{Transport: transport}).Post(providerURL, "text/plain", body) //nolint:bodyclose // there is no response
		expectReason(t, err, reason)
		if !body.closed {
			t.Error("the request's body was left open")
		}
	}
}

func TestTransportPausesAsAsked(t *testing.T) {
	for _, c := range []struct {
		headers []string
		pause   time.Duration
	}{
		{[]string{"Retry-After", "90"}, 90 * time.Second},
		{[]string{"Retry-After", "2", "Retry-After-Ms", "1500.5"}, 1500500 * time.Microsecond},
		{[]string{"Retry-After", "Sat, 01 Jan 2000 00:00:20 GMT"}, 20 * time.Second}, // virtual time starts at midnight
		{[]string{"Retry-After", "Mon, 04 Jan 2027 10:00:07 GMT", "Date", "Mon, 04 Jan 2027 10:00:00 GMT"}, 7 * time.Second},
		{[]string{"Retry-After", strings.Repeat("9", 30)}, 5 * time.Minute},
		{[]string{"Retry-After", "-5"}, 0},
		{[]string{"Retry-After", "NaN"}, 0},
		{nil, 0},
		{[]string{"Retry-After", "90", "X-Status", "200"}, 0},
	} {
		for _, algorithm := range []string{plentyAMinute, oneAtATime} {
			synctest.Test(t, func(t *testing.T) {
				other := new(provider)
				transport := httplimit.Transport(pacedBy(t, algorithm+withQueue), other)
				expectWait(t, transport, 0, providerURL, append([]string{"X-Status", "429"}, c.headers...)...)
				expectWait(t, transport, 0, "http://other.test/v1/messages")
				expectWait(t, transport, c.pause, providerURL)
				if len(other.calls) != 3 {
					t.Errorf("%d calls were sent", len(other.calls))
				}
			})
		}
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestALaterPauseShortensNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slowly := roundTripFunc(func(r *http.Request) (*http.Response, error) {
			delay, _ := time.ParseDuration(r.Header.Get("X-Delay"))
			time.Sleep(delay)
			return new(provider).RoundTrip(r)
		})
		transport := httplimit.Transport(pacedBy(t, plentyAMinute+withQueue), slowly, httplimit.WithMaxPause(40*time.Second))
		var calls sync.WaitGroup
		for delay, pause := range map[time.Duration]string{time.Second: "3600", 2 * time.Second: "1"} {
			calls.Go(func() {
				expectWait(t, transport, delay, providerURL, "X-Status", "429", "X-Delay", delay.String(), "Retry-After", pause)
			})
		}
		calls.Wait()
		expectWait(t, transport, 39*time.Second, providerURL)
	})
}

func TestAPauseHoldsOnEveryInstance(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Status") == "429" {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	defer server.Close()
	proxy := redistest.Start(t).Proxy()
	proxy.DelayReplies(3 * time.Millisecond)
	instance := func() http.RoundTripper {
		store := redisstore.New(proxy.Client(), "fleet", redisstore.WithTimeout(20*time.Second))
		return httplimit.Transport(pacedBy(t, plentyAMinute+withQueue, core.WithStore(store)), server.Client().Transport)
	}
	first, second, url := instance(), instance(), server.URL+"/v1/messages"

	start := time.Now()
	if err := sendAndClose(t.Context(), first, url, "X-Status", "429"); err != nil {
		t.Fatal(err)
	}
	var calls sync.WaitGroup
	for _, transport := range []http.RoundTripper{first, second, second, second} {
		calls.Go(func() {
			if err := sendAndClose(t.Context(), transport, url); err != nil || time.Since(start) < time.Second {
				t.Errorf("got %v after %v", err, time.Since(start))
			}
		})
	}
	calls.Wait()
}

func TestAPermitReturnsWhenTheCallIsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := httplimit.Transport(pacedBy(t, oneAtATime), new(provider))
		for name, end := range map[string]func(*http.Response, context.CancelFunc){
			"closed":    func(r *http.Response, _ context.CancelFunc) { r.Body.Close() },
			"cancelled": func(_ *http.Response, cancel context.CancelFunc) { cancel() },
		} {
			ctx, cancel := context.WithCancel(t.Context())
			response, err := send(ctx, transport, providerURL) //nolint:bodyclose // end does
			if err != nil {
				t.Fatal(name, err)
			}
			expectReason(t, sendAndClose(t.Context(), transport, providerURL), core.LimitReached)
			end(response, cancel)
			synctest.Wait()
			expectWait(t, transport, 0, providerURL)
		}
		if sendAndClose(t.Context(), transport, providerURL, "X-Status", "none") == nil {
			t.Error("the error was lost")
		}
		expectWait(t, transport, 0, providerURL)
	})
}

func TestAnOutgoingCallIsEstimatedAndSettled(t *testing.T) {
	engine := pacedBy(t, "algorithm = \"fixed_window\"\nwindow = \"1h\"\nestimate = number(body(\"max_tokens\"), 1)\nlimit = number(claim(\"tokens\"), 1)")
	transport := httplimit.Transport(engine, new(provider), httplimit.WithCaller(func(*http.Request) core.Identity {
		return core.Identity{Claims: map[string]any{"tokens": 100}}
	}))
	response, err := send(t.Context(), transport, providerURL)
	if err != nil {
		t.Fatal(err)
	}
	if body, _ := io.ReadAll(response.Body); string(body) != `{"max_tokens": 60}` {
		t.Errorf("the provider got %q", body)
	}
	expectReason(t, sendAndClose(t.Context(), transport, providerURL), core.LimitReached)
	err = errors.Join(httplimit.From(response.Request).Settle("p", 40), response.Body.Close(), sendAndClose(t.Context(), transport, providerURL))
	if err != nil {
		t.Error(err)
	}
}

func TestTheRecipeKeepsToTenInAnyMinute(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			engine, err := dsl.Open("../../policies/outgoing.hcl")
			if err != nil {
				t.Fatal(err)
			}
			defer engine.Close()
			other, random := new(provider), rand.New(rand.NewPCG(seed, 0))
			transport := httplimit.Transport(engine, other)
			var calls sync.WaitGroup
			for range 30 {
				time.Sleep(time.Duration(random.Int64N(int64(70 * time.Second))))
				for range random.IntN(14) {
					calls.Go(func() {
						if err := sendAndClose(t.Context(), transport, providerURL); err != nil {
							t.Error(err)
						}
					})
				}
			}
			calls.Wait()
			for i := 10; i < len(other.calls); i++ {
				if span := other.calls[i].Sub(other.calls[i-10]); span <= 61*time.Second {
					t.Fatalf("seed %d: 11 calls in %v", seed, span)
				}
			}
		})
	}
}
