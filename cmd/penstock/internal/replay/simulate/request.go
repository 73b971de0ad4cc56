package simulate

import (
	"encoding/json"
	"net/http"
	"net/netip"
	"strings"

	"github.com/penstock-go/penstock/cmd/penstock/internal/replay/accesslog"
	"github.com/penstock-go/penstock/core"
)

// request is an entry as a core.Request.
type request struct {
	entry  *accesslog.Entry
	extras []accesslog.Extra
}

func (r *request) Method() string             { return r.entry.Method }
func (r *request) Host() string               { return r.entry.Host }
func (r *request) Peer() (netip.Addr, string) { return r.entry.Peer, "" }
func (r *request) Body(int64) ([]byte, error) { return nil, nil }

func (r *request) Path() (raw, routed string) {
	raw, _, _ = strings.Cut(r.entry.Target, "?")
	return raw, ""
}

func (r *request) Query() string {
	_, query, _ := strings.Cut(r.entry.Target, "?")
	return query
}

func (r *request) Header(name string) []string {
	for i, text := range r.entry.Extras {
		if text != "" && r.extras[i] == (accesslog.Extra{Name: name}) {
			return r.entry.Extras[i : i+1]
		}
	}
	if isPreflight(r.entry) {
		return preflightHeaders[name]
	}
	return nil
}

// isPreflight takes an OPTIONS request that succeeded for a CORS preflight, as logs
// have neither the request's headers nor the response's to tell by.
func isPreflight(e *accesslog.Entry) bool {
	return e.Method == http.MethodOptions && e.Status >= http.StatusOK && e.Status < http.StatusMultipleChoices
}

var preflightHeaders = http.Header{"Origin": {"null"}, "Access-Control-Request-Method": {http.MethodGet}}

func (r *request) Identity() core.Identity {
	id := core.Identity{User: r.entry.User}
	for i, text := range r.entry.Extras {
		if text != "" && r.extras[i].Claim {
			if id.Claims == nil {
				id.Claims = make(map[string]any)
			}
			id.Claims[r.extras[i].Name] = claimValue(text)
		}
	}
	return id
}

// claimValue gives a list back its items, so that contains() finds them.
func claimValue(text string) any {
	var items []any
	if text[0] == '[' && json.Unmarshal([]byte(text), &items) == nil {
		return items
	}
	return text
}
