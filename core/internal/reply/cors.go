package reply

import (
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core/internal/plan"
)

const (
	allowOrigin   = "Access-Control-Allow-Origin"
	exposeHeaders = "Access-Control-Expose-Headers"
)

// usualSpelling has the names that are known by another spelling than net/http's.
var usualSpelling = map[string]string{
	"X-Ratelimit-Limit": "X-RateLimit-Limit", "X-Ratelimit-Remaining": "X-RateLimit-Remaining", "X-Ratelimit-Reset": "X-RateLimit-Reset",
	"Ratelimit": "RateLimit", "Ratelimit-Policy": "RateLimit-Policy",
}

// AddCORS lets a page from origin read the response. It comes after the other
// fields. existing returns the lines that the application has put under a name already.
func (r *Reply) AddCORS(cors *plan.CORS, origin string, existing func(name string) []string) {
	allowed := len(existing(allowOrigin)) > 0 || r.find(allowOrigin) != nil
	if allowed || cors.Origins == nil || cors.Origins[origin] {
		r.extendList(exposeHeaders, existing, r.hiddenNames())
	}
	switch {
	case allowed:
		return
	case cors.Origins == nil:
		r.add(allowOrigin, "*")
		return
	case cors.Origins[origin]:
		r.add(allowOrigin, r.block.String([]byte(origin))) // the request's own text is only borrowed
		r.add("Access-Control-Allow-Credentials", "true")
	}
	r.extendList("Vary", existing, []string{"Origin"})
}

// hiddenNames lists the fields that a browser would keep from the page.
func (r *Reply) hiddenNames() (names []string) {
	for _, line := range r.Header {
		name := line.Name
		if usual, ok := usualSpelling[name]; ok {
			names = append(names, usual)
		} else if name != "Cache-Control" && name != "Content-Type" && !isCORS(name) {
			names = append(names, name)
		}
	}
	return names
}

func isCORS(name string) bool { return strings.HasPrefix(name, "Access-Control-") }

// extendList adds items to a field that is a list, and keeps those that the application or a reject block has put there.
func (r *Reply) extendList(name string, existing func(name string) []string, items []string) {
	if len(items) == 0 {
		return
	}
	list := r.draft[:0]
	for _, item := range slices.Concat(existing(name), items) {
		if len(list) > 0 {
			list = append(list, ", "...)
		}
		list = append(list, item...)
	}
	r.draft = list
	if own := r.find(name); own != nil {
		own.Value += ", " + string(list)
		return
	}
	r.add(name, r.block.String(list))
}
