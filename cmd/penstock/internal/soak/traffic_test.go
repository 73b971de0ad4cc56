//go:build soak

package soak

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	requestsPerSecond = 250 // for all targets together
	mostInFlight      = 200
	users             = 5
	// patience is far above every queue's timeout: a request that takes this long hangs.
	patience = 20 * time.Second
)

var paths = []string{
	"/plain", "/usage", quotaPath, "/paced", "/paced", "/login", "/chat", "/afresh",
	"/work/slow", "/work/slow", streamPath, "/work/panic", "/local/slow", "/local/slow", "/local/panic",
	"/database/slow", "/database/panic",
}

type outcome int

const (
	served outcome = iota
	refused
	left
	panicked
	preflighted
	outcomes
)

// traffic sends requests at a steady rate, and checks that each gets an answer that it could expect.
type traffic struct {
	t       *testing.T
	targets []target
	client  *http.Client
	random  *rand.Rand
	tokens  [users]string

	mu     sync.Mutex
	counts map[string]*[outcomes]int
	// onQuota counts each target's and user's requests for quotaPath.
	onQuota map[string]*[users][outcomes]int
}

type request struct {
	target     target
	path       string
	address    string
	user       int           // below 0 for nobody
	leaveAfter time.Duration // 0 to stay
	preflight  bool
	// otherForm sends a login as a multipart form, and a user's API key in place of its token.
	otherForm bool
}

func newTraffic(t *testing.T, targets []target) *traffic {
	tr := &traffic{
		t: t, targets: targets, random: rand.New(rand.NewPCG(1, 2)), counts: make(map[string]*[outcomes]int),
		onQuota: make(map[string]*[users][outcomes]int), client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}},
	}
	for _, target := range targets {
		tr.counts[target.name] = new([outcomes]int)
		tr.onQuota[target.name] = new([users][outcomes]int)
	}
	for user := range users {
		var err error
		tr.tokens[user], err = jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{
			"sub": userName(user), "iss": "soak", "aud": "soak", "exp": time.Now().Add(*duration + time.Hour).Unix(),
		}).SignedString([]byte(jwtSecret))
		must(t, err)
	}
	return tr
}

// run returns when ctx has ended and every request has been answered.
func (tr *traffic) run(ctx context.Context) {
	var requests sync.WaitGroup
	slots := make(chan struct{}, mostInFlight)
	for tick := time.Tick(time.Second / requestsPerSecond); ctx.Err() == nil && !tr.t.Failed(); <-tick {
		slots <- struct{}{}
		r := tr.draw()
		requests.Go(func() {
			result := tr.send(r)
			tr.mu.Lock()
			defer tr.mu.Unlock()
			tr.counts[r.target.name][result]++
			if r.path == quotaPath && r.user >= 0 {
				tr.onQuota[r.target.name][r.user][result]++
			}
			<-slots
		})
	}
	requests.Wait()
}

func (tr *traffic) draw() request {
	n := tr.random.IntN
	r := request{target: tr.targets[n(len(tr.targets))], path: paths[n(len(paths))], address: "192.0.2.1", user: n(2*users) - users}
	if n(2) == 0 {
		r.address = fmt.Sprintf("2001:db8:%x:%x00::1", n(1<<16), n(1<<8)) // hardly ever seen before
	}
	r.otherForm = n(2) == 0
	r.preflight = n(4) == 0 && (r.path == "/paced" || r.path == "/work/slow")
	if n(5) == 0 {
		r.leaveAfter = time.Duration(1 + n(int(workTime)))
	}
	return r
}

func (tr *traffic) send(r request) outcome {
	limit := patience
	if r.leaveAfter > 0 {
		limit = r.leaveAfter
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	status, body, err := tr.exchange(ctx, r)

	want, wantBody := http.StatusOK, ""
	switch r.path {
	case "/login":
		want = http.StatusUnauthorized
	case streamPath:
		wantBody = strings.Repeat("data\n", streamParts)
	}
	timedOut := err != nil && ctx.Err() != nil
	switch {
	case timedOut && r.leaveAfter > 0:
		return left
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable && strings.HasPrefix(r.path, "/database/"):
		return refused
	case strings.HasSuffix(r.path, "/panic") && !timedOut && (err != nil || status == http.StatusInternalServerError || status == http.StatusBadGateway):
		return panicked
	case err != nil || status != want || body != wantBody:
		tr.t.Errorf("%s %s: status %d, body %q, error %v", r.target.name, r.path, status, body, err)
	case r.preflight:
		return preflighted
	}
	return served
}

func (tr *traffic) exchange(ctx context.Context, r request) (status int, body string, err error) {
	// A GET whose handler panics would be sent again, so each but a preflight is a POST.
	method, contentType := http.MethodPost, "application/json"
	switch {
	case r.preflight:
		method = http.MethodOptions
	case r.path == "/login" && r.otherForm:
		contentType = "multipart/form-data; boundary=b"
		body = "--b\r\nContent-Disposition: form-data; name=\"email\"\r\n\r\nAnn@example.com\r\n--b--\r\n"
	case r.path == "/login":
		body = `{"email":"ann@example.com"}`
	case r.path == "/chat":
		body = `{"stream":true}`
	}
	out, err := http.NewRequestWithContext(ctx, method, r.target.url+r.path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	out.Header.Set("Content-Type", contentType)
	out.Header.Set("X-Forwarded-For", r.address)
	out.Header.Set("Origin", "https://shop.example")
	if r.preflight {
		out.Header.Set("Access-Control-Request-Method", http.MethodPost)
	}
	if r.user >= 0 {
		out.Header.Set(userHeader, userName(r.user))
	}
	if r.user >= 0 && !r.otherForm {
		out.Header.Set("Authorization", "Bearer "+tr.tokens[r.user])
	}
	response, err := tr.client.Do(out)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

func userName(user int) string { return fmt.Sprint("user", user) }
