package httplimit

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// outgoingCall shows the engine a request that the program sends. It is a core.Request.
type outgoingCall struct {
	exchange driver.Exchange
	// request is a copy, as a RoundTripper must not change the original. Its context leads back here.
	request *http.Request
	caller  func(*http.Request) core.Identity
}

type outgoingKey struct{}

func newOutgoingCall(original *http.Request, caller func(*http.Request) core.Identity) *outgoingCall {
	call := &outgoingCall{caller: caller}
	call.request = original.WithContext(context.WithValue(original.Context(), outgoingKey{}, call))
	return call
}

// outgoingCallOf returns the call whose response has r for its Request, or nil.
func outgoingCallOf(r *http.Request) *outgoingCall {
	if call, ok := r.Context().Value(outgoingKey{}).(*outgoingCall); ok && call.request == r {
		return call
	}
	return nil
}

func (c *outgoingCall) Method() string { return cmp.Or(c.request.Method, http.MethodGet) }

func (c *outgoingCall) Host() string { return cmp.Or(c.request.Host, c.request.URL.Host) }

func (c *outgoingCall) Path() (raw, routed string) {
	return cmp.Or(c.request.URL.EscapedPath(), "/"), ""
}

func (c *outgoingCall) Query() string { return c.request.URL.RawQuery }

// Peer is no address, so a key that falls back on one is the same on every instance.
func (c *outgoingCall) Peer() (netip.Addr, string) { return netip.Addr{}, "" }

func (c *outgoingCall) Identity() core.Identity { return c.caller(c.request) }

// Header finds a name in any case, as a client may fill the map itself.
func (c *outgoingCall) Header(name string) []string {
	if name == "Host" {
		return []string{c.Host()}
	}
	if lines, ok := c.request.Header[name]; ok {
		return lines
	}
	for written, lines := range c.request.Header {
		if strings.EqualFold(written, name) {
			return lines
		}
	}
	return nil
}

func (c *outgoingCall) Body(limit int64) ([]byte, error) {
	source := c.request.Body
	if source == nil || source == http.NoBody {
		return nil, nil
	}
	start, err := io.ReadAll(io.LimitReader(source, limit+1))
	c.request.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), source), source}
	return start, err
}

// askedPause is how long a 429 asks its callers to stay away, or at most 0 if the response asks for nothing.
func askedPause(response *http.Response) time.Duration {
	if response.StatusCode != http.StatusTooManyRequests {
		return 0
	}
	header := response.Header
	if pause, ok := parseSpan(header.Get("Retry-After-Ms"), time.Millisecond); ok { // OpenAI's, and more exact
		return pause
	}
	if pause, ok := parseSpan(header.Get("Retry-After"), time.Second); ok {
		return pause
	}
	until, err := http.ParseTime(header.Get("Retry-After"))
	if err != nil {
		return 0
	}
	// The other side's clock may differ from ours, so its own date is the better start.
	if sent, err := http.ParseTime(header.Get("Date")); err == nil {
		return until.Sub(sent)
	}
	return time.Until(until)
}

// parseSpan reads a number of units. It stops at a year, so that nothing overflows.
func parseSpan(text string, unit time.Duration) (span time.Duration, ok bool) {
	const year = 365 * 24 * time.Hour
	if strings.Trim(text, "0123456789.") != "" {
		return 0, false
	}
	units, err := strconv.ParseFloat(text, 64)
	return time.Duration(min(units*float64(unit), float64(year))), err == nil
}
