package proxy

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/cmd/penstock/internal/gateway/throttled"
)

// upstream is a service, and the paths that go to it.
type upstream struct {
	prefix       []string // decoded segments; none for the service that takes all the rest
	scheme, host string
	h2c          bool // all its requests go as HTTP/2 without TLS
	failures     throttled.Log
}

func (u *upstream) origin() string {
	if u.h2c {
		return "h2c://" + u.host
	}
	return u.scheme + "://" + u.host
}

func (u *upstream) String() string { return "/" + strings.Join(u.prefix, "/") + "=" + u.origin() }

// Upstreams is the services behind the gateway, with the longest prefixes first.
type Upstreams []*upstream

// ParseUpstreams reads the values of --upstream.
func ParseUpstreams(specs []string) (Upstreams, error) {
	if len(specs) == 0 {
		return nil, errors.New("name a service to forward to, as in --upstream http://127.0.0.1:3000")
	}
	var all Upstreams
	for _, spec := range specs {
		prefix, address := splitUpstream(strings.TrimSpace(spec))
		if strings.Contains(address, "@") {
			return nil, errors.New("--upstream takes no user name or password") // and the message repeats none
		}
		u, err := parseUpstream(prefix, address)
		if err != nil {
			shown, _, _ := strings.Cut(spec, "?")
			return nil, fmt.Errorf("--upstream %q: %w", shown, err)
		}
		if i := slices.IndexFunc(all, func(other *upstream) bool { return slices.Equal(other.prefix, u.prefix) }); i >= 0 {
			return nil, fmt.Errorf("--upstream %s and %s have the same prefix; give each prefix one address", all[i], u)
		}
		all = append(all, u)
	}
	slices.SortStableFunc(all, func(a, b *upstream) int { return len(b.prefix) - len(a.prefix) })
	return all, nil
}

func splitUpstream(spec string) (prefix, address string) {
	prefix, address, prefixed := strings.Cut(spec, "=")
	if !prefixed || strings.Contains(prefix, "://") {
		return "", spec
	}
	return prefix, address
}

func parseUpstream(prefix, address string) (*upstream, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	target, err := url.Parse(address)
	if err != nil || !slices.Contains([]string{"http", "https", "h2c"}, target.Scheme) || target.Host == "" {
		return nil, errors.New("write it as http://host:port, or as /prefix=http://host:port; the other schemes are https and h2c")
	}
	if strings.Trim(target.Path, "/") != "" || target.RawQuery != "" || target.Fragment != "" {
		return nil, errors.New("the URL must end after its host and port, as the service gets each request's own path and query")
	}
	u := &upstream{scheme: target.Scheme, host: target.Host}
	if target.Scheme == "h2c" {
		u.scheme, u.h2c = "http", true
	}
	for segment := range strings.FieldsFuncSeq(strings.TrimSuffix(prefix, "/*"), func(c rune) bool { return c == '/' }) {
		text, err := url.PathUnescape(segment)
		if err != nil || strings.ContainsAny(segment, "*{?") || segment[0] == ':' {
			return nil, errors.New("a prefix is a plain path such as /api/orders, with no parameter or wildcard")
		}
		u.prefix = append(u.prefix, text)
	}
	return u, nil
}

// choose returns the service for an escaped path, or nil.
func (all Upstreams) choose(path string) *upstream {
	for _, u := range all {
		if u.covers(path) {
			return u
		}
	}
	return nil
}

func (u *upstream) covers(path string) bool {
	path = strings.TrimPrefix(path, "/")
	for _, want := range u.prefix {
		var segment string
		segment, path, _ = strings.Cut(path, "/")
		if text, err := url.PathUnescape(segment); err != nil || text != want {
			return false
		}
	}
	return true
}
