package proxy

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"
)

// beginAnswer sends the upstream's status and headers, and returns where to write its body.
func beginAnswer(w http.ResponseWriter, c *call, response *http.Response) io.Writer {
	h := w.Header()
	if response.StatusCode == http.StatusTooManyRequests && hasQuota(response.Header) {
		// The service's own limit has refused, and its numbers tell the caller when to come back.
		maps.DeleteFunc(h, func(name string, _ []string) bool { return isQuota(name) })
	}
	addAnswerHeaders(h, response.Header)
	if h["Content-Type"] == nil {
		h["Content-Type"] = nil // or the server would guess one, perhaps text/html
	}
	for name := range response.Trailer {
		if !isReport(name) {
			h.Add("Trailer", name)
		}
	}
	w.WriteHeader(response.StatusCode)
	c.body.allowSilence(forever)

	if response.ContentLength >= 0 && !strings.HasPrefix(h.Get("Content-Type"), "text/event-stream") {
		return w
	}
	stream := flushingWriter{w}
	_, _ = stream.Write(nil) // sends the headers; a failure shows again with the body
	return stream
}

// addAnswerHeaders adds an upstream's headers to the limiter's, which win where both have a name.
func addAnswerHeaders(h, upstreams http.Header) {
	connection := upstreams["Connection"]
	for name, values := range upstreams {
		if h[name] == nil && !isHopByHop(name) && !isReport(name) && !httpguts.HeaderValuesContainsToken(connection, name) {
			h[name] = values
		}
	}
}

func isQuota(name string) bool {
	name = strings.TrimPrefix(strings.ToLower(name), "x-")
	return strings.HasPrefix(name, "ratelimit") || strings.HasPrefix(name, "rate-limit")
}

func hasQuota(h http.Header) bool { return slices.ContainsFunc(slices.Collect(maps.Keys(h)), isQuota) }

// flushingWriter sends each part of a stream as it comes.
type flushingWriter struct{ w http.ResponseWriter }

func (f flushingWriter) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(f.w).Flush()
}

type copyBuffer [32 << 10]byte

var copyBuffers = sync.Pool{New: func() any { return new(copyBuffer) }}

func copyBody(to io.Writer, from io.Reader) error {
	buffer := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buffer)
	_, err := io.CopyBuffer(to, from, buffer[:])
	return err
}

func sendTrailers(w http.ResponseWriter, trailer http.Header) {
	for name, values := range trailer {
		if !isReport(name) {
			w.Header()[http.TrailerPrefix+name] = values
		}
	}
}

// interim passes on an upstream's 1xx responses, such as 103 Early Hints. The
// transport reports them on a goroutine of its own, which may outlive the round trip.
type interim struct {
	trace httptrace.ClientTrace

	mu sync.Mutex
	w  http.ResponseWriter // nil once the round trip is over
}

func (i *interim) watch(ctx context.Context) context.Context {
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
