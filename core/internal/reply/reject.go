package reply

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/problem"
)

// This file checks a config's reject blocks, and makes each policy's refusal from them at load.

// Reject has the fields of core.Reject, which describes them.
type Reject struct {
	Status      int
	ContentType string
	Body        []byte
	BodyFrom    *expr.Node
	Headers     map[string]*expr.Node
}

// framingHeaders are the server's to write. A wrong one would break the connection.
var framingHeaders = []string{"Connection", "Content-Length", "Keep-Alive", "Te", "Trailer", "Transfer-Encoding", "Upgrade"}

// Check reports the mistakes in the content type, the body and the headers.
func (r Reject) Check(at problem.Place) {
	if !isOneLine(r.ContentType) {
		at.In("content_type").Report("Invalid content type", `Write it on one line, in ASCII, as in "text/plain".`)
	}
	if r.BodyFrom != nil {
		checkComputed(at.In("body"), r.BodyFrom)
	}
	seen := make(map[string]bool)
	for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
		at, canonical := at.In("headers").In(name), http.CanonicalHeaderKey(name)
		switch {
		case !expr.IsToken(name):
			at.Report("Invalid header name", `%q is not the name of one header, such as "X-Reason".`, name)
		case slices.Contains(framingHeaders, canonical):
			at.Report("Invalid header name", "The server writes %s itself. Remove it.", canonical)
		case seen[canonical]:
			at.Report("Duplicate header", "%s stands twice, as names ignore case. Keep one of the two.", canonical)
		case checkComputed(at, r.Headers[name]) && !isOneLine(r.Headers[name].Text(example)):
			at.Report("Invalid header", "Write the value of %s on one line, in ASCII.", name)
		}
		seen[canonical] = true
	}
}

func checkComputed(at problem.Place, n *expr.Node) (ok bool) {
	switch {
	case n == nil:
		at.Report("Empty value", "Give it a value. An empty text removes a header.")
	case n.Err != nil:
		at.Report("Invalid expression", "%v.", n.Err)
	case n.ReadsRequest():
		at.Report("Request in a refusal", "A reject block can use values such as refusal.retry_after, but %s is from the request. For that, use core.OnRejected.", n)
	case n.Type >= expr.List:
		at.Report("Wrong type", "Write a text or a number here, but %s is %s.", n, n.Type)
	default:
		return true
	}
	return false
}

func isOneLine(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' })
}

// NewRefusal makes a policy's response at load. The policy's own reject overrides the parts of the general one that it sets.
func NewRefusal(policy *plan.Policy, general, own Reject) plan.Refusal {
	refusal := plan.Refusal{Status: http.StatusTooManyRequests, ContentType: problemJSON, Overload: policy.Adaptive != nil}
	if refusal.Overload {
		general.Status = http.StatusServiceUnavailable
	}
	headers := make(map[string]*expr.Node)
	for _, layer := range []Reject{general, own} {
		if layer.Status != 0 {
			refusal.Status = layer.Status
		}
		if body := layer.exampleBody(); body != nil {
			refusal.Custom, refusal.Body, refusal.BodyFrom = true, body, layer.BodyFrom
			refusal.ContentType = contentTypeOf(body)
		}
		if layer.ContentType != "" {
			refusal.ContentType = layer.ContentType
		}
		for name, value := range layer.Headers {
			headers[http.CanonicalHeaderKey(name)] = value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		refusal.Headers = append(refusal.Headers, plan.Header{Name: name, Value: headers[name]})
	}
	if !refusal.Custom {
		refusal.Body = refusalBody(&refusal, []string{policy.Name}, true)
	}
	return refusal
}

// exampleBody is the body of some refusal, or nil if the layer sets none that is valid.
func (r Reject) exampleBody() []byte {
	if r.BodyFrom != nil && checkComputed(problem.Top(), r.BodyFrom) {
		return append([]byte{}, r.BodyFrom.Text(example)...)
	}
	return slices.Clone(r.Body)
}

func contentTypeOf(body []byte) string {
	if json.Valid(body) {
		return "application/json"
	}
	return "text/plain; charset=utf-8"
}
