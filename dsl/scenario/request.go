package scenario

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"strings"

	"github.com/penstock-go/penstock/core"
)

// Request is a made-up HTTP request: a [core.Request] that came from no socket.
type Request struct {
	// Headers may have a Host, which overrides the URL's.
	Headers http.Header
	Content []byte
	Caller  core.Identity

	method, host, path, query string
	peer                      netip.Addr
}

// The path stays as it was typed, as its spelling may be what is being tested; net/url would refuse or change it.
var requestLine = regexp.MustCompile(`^(?:([A-Za-z]+)\s+)?(?:https?://([^/?\s]+))?(/[^?\s]*)?(?:\?(\S*))?(?:\s+HTTP/[\d.]+)?$`)

// NewRequest reads a line such as "POST /auth/login?next=/" or
// "https://shop.example/". It is a GET from 192.0.2.1 unless told otherwise.
func NewRequest(line string) (*Request, error) {
	parts := requestLine.FindStringSubmatch(strings.TrimSpace(line))
	if parts == nil || parts[2]+parts[3] == "" {
		return nil, fmt.Errorf(`%q is not a method and a path without spaces, as in "GET /api/items?page=2"`, line)
	}
	return &Request{
		Headers: make(http.Header),
		method:  strings.ToUpper(cmp.Or(parts[1], http.MethodGet)),
		host:    cmp.Or(parts[2], "example.com"), path: cmp.Or(parts[3], "/"), query: parts[4],
		peer: netip.AddrFrom4([4]byte{192, 0, 2, 1}),
	}, nil
}

// SetPeer sets the socket's peer: an address, or "unix".
func (r *Request) SetPeer(text string) error {
	addr, err := netip.ParseAddr(strings.TrimSpace(text))
	if err != nil && text != "unix" {
		return fmt.Errorf(`%q is not an address such as "192.0.2.1" or "2001:db8::1", nor "unix"`, text)
	}
	r.peer = addr
	return nil
}

// Method is in upper case.
func (r *Request) Method() string { return r.method }

// Host is the Host header, or else the URL's host, or else example.com.
func (r *Request) Host() string { return cmp.Or(r.Headers.Get("Host"), r.host) }

// Path is as it was typed.
func (r *Request) Path() (raw, routed string) { return r.path, "" }

// Query is as it was typed.
func (r *Request) Query() string { return r.query }

// Peer is what SetPeer was given.
func (r *Request) Peer() (netip.Addr, string) { return r.peer, "" }

// Header returns the lines of one of Headers.
func (r *Request) Header(name string) []string { return r.Headers[name] }

// Body returns Content.
func (r *Request) Body(int64) ([]byte, error) { return r.Content, nil }

// Identity returns Caller.
func (r *Request) Identity() core.Identity { return r.Caller }
