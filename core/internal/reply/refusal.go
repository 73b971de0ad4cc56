package reply

import (
	"encoding/json"
	"net/http"

	"github.com/penstock-go/penstock/core/internal/decide"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/timeline"
)

const (
	problemJSON     = "application/problem+json"
	quotaExceeded   = "https://iana.org/assignments/http-problem-types#quota-exceeded"
	reducedCapacity = "https://iana.org/assignments/http-problem-types#temporary-reduced-capacity"

	// StatusClientClosed is nginx's code for a client that left. Only logs will see it.
	StatusClientClosed = 499
)

// Refuse makes the response to a refused request, as the config shapes it.
func (r *Reply) Refuse(charges []decide.Charge, clock *timeline.Timeline) {
	refusal := &decide.Culprit(charges).Policy.Refusal
	wait, possible := decide.RetryAfter(charges)
	body := refusal.Body
	if !refusal.Custom && (!possible || severalRefuse(charges)) {
		body = refusalBody(refusal, decide.Refusing(charges), possible)
	}
	r.respond(refusal.Status, refusal.ContentType, body)
	if possible {
		r.add("Retry-After", r.block.Recall(&r.retryAfter, max(seconds(int64(wait)), 1)))
	}
	if refusal.BodyFrom != nil || refusal.Headers != nil {
		r.customize(refusal, charges, clock)
	}
}

func severalRefuse(charges []decide.Charge) bool {
	refusing := 0
	for i := range charges {
		if charges[i].Reason != decide.NotRefused {
			refusing++
		}
	}
	return refusing > 1
}

// Fail makes the response to a request that is turned away for any reason but a limit.
func (r *Reply) Fail(status int, detail string) {
	title := http.StatusText(status)
	if status == StatusClientClosed {
		title = "Client Closed Request"
	}
	r.respond(status, problemJSON, problemDetails{Type: "about:blank", Title: title, Status: status, Detail: detail}.json())
}

// Unavailable makes the response to a request that is turned away because the store fails.
func (r *Reply) Unavailable() {
	r.Fail(http.StatusServiceUnavailable, "The rate limiter cannot reach its store.")
	r.add("Retry-After", "1")
}

func (r *Reply) respond(status int, contentType string, body []byte) {
	r.Status, r.Body = status, body
	r.add("Cache-Control", "no-store")
	r.add("Content-Type", contentType)
}

// problemDetails is RFC 9457's, with the member that the IETF's rate limit draft adds.
type problemDetails struct {
	Type             string   `json:"type"`
	Title            string   `json:"title"`
	Status           int      `json:"status"`
	Detail           string   `json:"detail"`
	ViolatedPolicies []string `json:"violated-policies,omitempty"`
	Error            string   `json:"error,omitempty"`
}

func (p problemDetails) json() []byte {
	body, _ := json.Marshal(p) // strings and numbers always can be
	return body
}

func refusalBody(refusal *plan.Refusal, policies []string, possible bool) []byte {
	if refusal.Overload && possible {
		const detail = "The service is overloaded. Try again after the seconds given in Retry-After."
		return problemDetails{reducedCapacity, "Service Unavailable", refusal.Status, detail, policies, "overloaded"}.json()
	}
	detail := "Too many requests. Try again after the seconds given in Retry-After."
	if !possible {
		detail = "This request is over the whole limit, so trying again will not help."
	}
	return problemDetails{quotaExceeded, "Too Many Requests", refusal.Status, detail, policies, "rate_limit_exceeded"}.json()
}
