package proxy

import (
	"context"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"sync"
)

// interim passes on an upstream's 1xx responses, such as 103 Early Hints. The
// transport reports them on a goroutine of its own, which may outlive the round trip.
type interim struct {
	trace httptrace.ClientTrace

	mu sync.Mutex
	w  http.ResponseWriter // nil once the round trip is over
}

// watch returns the context for the round trip of a request.
//
// HTTP/1.0 has no interim responses, so its callers would take one for the answer. A caller
// who expects 100 Continue gets that from the server, at the moment when its body is first
// read. That happens on another goroutine, which nothing else may write alongside.
func (i *interim) watch(ctx context.Context, r *http.Request) context.Context {
	if !r.ProtoAtLeast(1, 1) || r.Header["Expect"] != nil {
		return ctx
	}
	i.trace.Got1xxResponse = i.send
	return httptrace.WithClientTrace(ctx, &i.trace)
}

func (i *interim) send(status int, header textproto.MIMEHeader) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.w == nil {
		return nil
	}
	// The limiter's headers belong to the final response.
	h := i.w.Header()
	limiters := maps.Clone(h)
	clear(h)
	addAnswerHeaders(h, http.Header(header))
	i.w.WriteHeader(status)
	clear(h)
	maps.Copy(h, limiters)
	return nil
}

func (i *interim) stop() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.w = nil
}
