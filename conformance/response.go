package conformance

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// response is a whole response. Its checks return it, so that they chain.
type response struct {
	visit  *visit
	status int
	header http.Header
	body   string
}

// has checks all the lines of a header; none means that it is absent.
func (r response) has(name string, lines ...string) response {
	equal(r.visit.w, fmt.Sprintf("%s of %v", name, r.visit), fmt.Sprintf("%q", r.header.Values(name)), fmt.Sprintf("%q", lines))
	return r
}

func (r response) retryAfter(d time.Duration) response {
	return r.has("Retry-After", strconv.Itoa(int(d/time.Second)))
}

func (r response) limit(n int) response { return r.has("X-RateLimit-Limit", strconv.Itoa(n)) }

func (r response) remaining(n int) response { return r.has("X-RateLimit-Remaining", strconv.Itoa(n)) }

func (r response) resetsIn(d time.Duration) response {
	return r.has("X-RateLimit-Reset", strconv.FormatInt(r.visit.w.clock.Now().Add(d).Unix(), 10))
}

func (r response) noXRateLimit() response {
	return r.has("X-RateLimit-Limit").has("X-RateLimit-Remaining").has("X-RateLimit-Reset")
}

func (r response) noIETF() response { return r.has("RateLimit").has("RateLimit-Policy") }

func (r response) noQuota() response { return r.noXRateLimit().noIETF() }

func (r response) says(body string) response {
	equal(r.visit.w, fmt.Sprintf("the body of %v", r.visit), r.body, body)
	return r
}

// by checks that the body is the standard problem, and names just these policies.
func (r response) by(policies ...string) response {
	var problem struct {
		Type, Title, Detail, Error string
		Status                     int
		Violated                   []string `json:"violated-policies"`
	}
	err := json.Unmarshal([]byte(r.body), &problem)
	if err != nil || problem.Type == "" || problem.Title == "" || problem.Detail == "" || problem.Status != r.status ||
		problem.Error != "rate_limit_exceeded" || !slices.Equal(slices.Sorted(slices.Values(problem.Violated)), slices.Sorted(slices.Values(policies))) {
		r.visit.w.failf("%v got the body %s, want a whole problem that names %q", r.visit, r.body, policies)
	}
	return r.has("Content-Type", "application/problem+json").has("Cache-Control", "no-store")
}
