package core

import (
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/penstock-go/penstock/core/store"
)

const (
	problemJSON   = "application/problem+json"
	quotaExceeded = "https://iana.org/assignments/http-problem-types#quota-exceeded"
)

// Rejection is the response to a refused request. Hooks may change Status,
// Header and Body; the other fields say what happened. It is valid only during the call.
type Rejection struct {
	Status int
	Header http.Header
	Body   []byte

	// Policy is the one that refused with the longest wait, for Reason. Policies are all that refused.
	Policy   string
	Reason   Reason
	Policies []string
	// RetryAfter is 0 if the request can never fit.
	RetryAfter time.Duration
	Request    Request
}

// Status is that of the response to a Refused or Failed request.
func (x *Exchange) Status() int { return x.reply.status }

// Body is that of the response to a Refused or Failed request. It must not be
// changed, and stays valid for ever.
func (x *Exchange) Body() []byte { return x.reply.body }

// reply is a response under construction, in buffers that are used again.
type reply struct {
	status int
	header
	body []byte
}

var responseFields = [3]string{"Cache-Control", "Content-Type", "Retry-After"}

func (r *reply) respond(status int, contentType string, body []byte, retryAfter string) {
	r.status, r.body = status, body
	r.add(&responseFields, "no-store", contentType, retryAfter)
}

// problem is RFC 9457's, with the member that the IETF's rate limit draft adds.
type problem struct {
	Type             string   `json:"type"`
	Title            string   `json:"title"`
	Status           int      `json:"status"`
	Detail           string   `json:"detail"`
	ViolatedPolicies []string `json:"violated-policies,omitempty"`
	Error            string   `json:"error,omitempty"`
}

func (p problem) json() []byte {
	body, _ := json.Marshal(p) // strings and numbers always can be
	return body
}

func refusalBody(status int, policies []string, neverFits bool) []byte {
	detail := "Too many requests. Try again after the seconds given in Retry-After."
	if neverFits {
		detail = "This request is over the whole limit, so trying again will not help."
	}
	return problem{quotaExceeded, "Too Many Requests", status, detail, policies, "rate_limit_exceeded"}.json()
}

// response is a policy's rejection as the config shapes it, made ready at load.
type response struct {
	status      int
	contentType string
	body        []byte
	standard    bool // the body is the problem, not the config's own
}

func newResponse(policy string, layers ...Reject) response {
	r := response{status: http.StatusTooManyRequests, contentType: problemJSON, standard: true}
	for _, layer := range layers {
		if layer.Status != 0 {
			r.status = layer.Status
		}
		if layer.Body != nil {
			r.body, r.standard = slices.Clone(layer.Body), false
			if r.contentType = "text/plain; charset=utf-8"; json.Valid(r.body) {
				r.contentType = "application/json"
			}
		}
		if layer.ContentType != "" {
			r.contentType = layer.ContentType
		}
	}
	if r.standard {
		r.body = refusalBody(r.status, []string{policy}, false)
	}
	return r
}

func (x *Exchange) fail(status int, detail, retryAfter string) Outcome {
	title := http.StatusText(status)
	if status == statusClientClosed {
		title = "Client Closed Request"
	}
	x.claims = x.claims[:0]
	x.reply.respond(status, problemJSON, problem{Type: "about:blank", Title: title, Status: status, Detail: detail}.json(), retryAfter)
	return Failed
}

func (x *Exchange) reject() {
	p := x.claims[x.culprit].policy
	body, neverFits := p.response.body, x.retryAfter == store.Never
	if p.response.standard && (neverFits || x.severalRefuse()) {
		body = refusalBody(p.response.status, x.violated(), neverFits)
	}
	x.describeQuota()
	retryAfter := ""
	if !neverFits {
		retryAfter = x.reply.block.Recall(&x.reply.retryAfter, max(seconds(x.retryAfter), 1))
	}
	x.reply.respond(p.response.status, p.response.contentType, body, retryAfter)
	if p.hook != nil {
		rejection := x.Rejection()
		p.hook(rejection)
		x.reply.replace(rejection)
	}
}

func (t *ticket) severalRefuse() bool {
	for i := range t.claims {
		if i != t.culprit && t.claims[i].reason != "" {
			return true
		}
	}
	return false
}

func (t *ticket) violated() (names []string) {
	for i := range t.claims {
		if c := &t.claims[i]; c.reason != "" {
			names = append(names, c.policy.name)
		}
	}
	return names
}

// Rejection describes a Refused request and its response, as the hooks left it.
func (x *Exchange) Rejection() *Rejection {
	c := &x.claims[x.culprit]
	r := &Rejection{
		Status: x.reply.status, Header: make(http.Header), Body: slices.Clone(x.reply.body),
		Policy: c.policy.name, Reason: c.reason, Policies: x.violated(), RetryAfter: knownWait(x.retryAfter), Request: &x.view,
	}
	x.SetHeaders(r.Header)
	return r
}

func knownWait(wait int64) time.Duration {
	if wait == store.Never {
		return 0
	}
	return time.Duration(wait)
}

func (r *reply) replace(with *Rejection) {
	if r.body = with.Body; with.Status >= 200 && with.Status <= 599 {
		r.status = with.Status
	}
	r.header.replace(with.Header)
}
