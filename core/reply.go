package core

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/core/internal/decimal"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/store"
)

const (
	headerRetryAfter   = "Retry-After"
	headerCacheControl = "Cache-Control"
	headerContentType  = "Content-Type"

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

// HeaderLine is one line of a response's header. Name is in canonical form; Value must not be changed.
type HeaderLine struct {
	Name  string
	Value []byte
	// More says that the line adds to the one before, which has the same name.
	// Any other replaces what the response has under its name.
	More bool
}

// Headers returns the lines for the response, valid until the Exchange is next used.
func (x *Exchange) Headers() []HeaderLine { return x.reply.headers }

// Status is that of the response to a Refused or Failed request.
func (x *Exchange) Status() int { return x.reply.status }

// Body is that of the response to a Refused or Failed request. It must not be
// changed, and stays valid for ever.
func (x *Exchange) Body() []byte { return x.reply.body }

// reply is a response under construction, in buffers that are used again.
type reply struct {
	status  int
	headers []HeaderLine
	body    []byte
	text    []byte
	digits  [4]decimal.Buffer // no response has more numbers in lines of their own
	numbers int
}

func (r *reply) reset() { r.headers, r.text, r.numbers = r.headers[:0], r.text[:0], 0 }

func (r *reply) add(name string, value []byte) {
	r.headers = append(r.headers, HeaderLine{})
	line := &r.headers[len(r.headers)-1] // filled in place, which is quicker than copying a literal
	line.Name, line.Value = name, value
}

// commit adds a line whose value is what text has beyond r.text.
func (r *reply) commit(name string, text []byte) {
	r.add(name, text[len(r.text):])
	r.text = text
}

func (r *reply) addNumber(name string, number int64) {
	r.add(name, decimal.Format(&r.digits[r.numbers], number))
	r.numbers++
}

var noStore = []byte("no-store")

func (r *reply) respond(status int, contentType, body []byte) {
	r.status, r.body = status, body
	r.add(headerCacheControl, noStore)
	r.add(headerContentType, contentType)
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
	contentType []byte
	body        []byte
	standard    bool // the body is the problem, not the config's own
}

func newResponse(policy string, layers ...Reject) response {
	r := response{status: http.StatusTooManyRequests, contentType: []byte(problemJSON), standard: true}
	for _, layer := range layers {
		if layer.Status != 0 {
			r.status = layer.Status
		}
		if layer.Body != nil {
			r.body, r.standard = slices.Clone(layer.Body), false
			if r.contentType = []byte("text/plain; charset=utf-8"); json.Valid(r.body) {
				r.contentType = []byte("application/json")
			}
		}
		if layer.ContentType != "" {
			r.contentType = []byte(layer.ContentType)
		}
	}
	if r.standard {
		r.body = refusalBody(r.status, []string{policy}, false)
	}
	return r
}

func (x *Exchange) fail(status int, detail string) Outcome {
	title := http.StatusText(status)
	if status == statusClientClosed {
		title = "Client Closed Request"
	}
	x.claims = x.claims[:0]
	x.reply.respond(status, []byte(problemJSON), problem{Type: "about:blank", Title: title, Status: status, Detail: detail}.json())
	return Failed
}

func (x *Exchange) reject() {
	p := x.claims[x.culprit].policy
	body, neverFits := p.response.body, x.retryAfter == store.Never
	if p.response.standard && (neverFits || x.severalRefuse()) {
		body = refusalBody(p.response.status, x.violated(), neverFits)
	}
	x.describeQuota()
	if !neverFits {
		x.reply.addNumber(headerRetryAfter, max(seconds(x.retryAfter), 1))
	}
	x.reply.respond(p.response.status, p.response.contentType, body)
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
		Status: x.reply.status, Header: make(http.Header, len(x.reply.headers)), Body: slices.Clone(x.reply.body),
		Policy: c.policy.name, Reason: c.reason, Policies: x.violated(), RetryAfter: knownWait(x.retryAfter), Request: &x.view,
	}
	for _, line := range x.reply.headers {
		r.Header.Add(line.Name, string(line.Value))
	}
	return r
}

func knownWait(wait int64) time.Duration {
	if wait == store.Never {
		return 0
	}
	return time.Duration(wait)
}

// oneLine keeps a caller's text that a hook put in a header from starting another.
var oneLine = strings.NewReplacer("\r", " ", "\n", " ", "\x00", " ")

func (r *reply) replace(with *Rejection) {
	r.reset()
	if r.body = with.Body; with.Status >= 200 && with.Status <= 599 {
		r.status = with.Status
	}
	for _, name := range slices.Sorted(maps.Keys(with.Header)) {
		if !expr.IsToken(name) {
			continue
		}
		for i, value := range with.Header[name] {
			r.add(http.CanonicalHeaderKey(name), []byte(oneLine.Replace(value)))
			r.headers[len(r.headers)-1].More = i > 0
		}
	}
}
