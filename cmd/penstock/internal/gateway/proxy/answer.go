package proxy

import (
	"io"
	"maps"
	"net/http"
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
		if isPassedTrailer(name) {
			h.Add("Trailer", name)
			h.Del("Content-Length") // HTTP/1.1 has trailers only after a body of no declared length
		}
	}
	w.WriteHeader(response.StatusCode)
	c.body.allowSilence(forever)

	body := &flushingWriter{w: w, length: response.ContentLength}
	if response.ContentLength < 0 {
		_, _ = body.Write(nil) // sends the headers, as a stream may begin with a silence; a failure shows again with the body
	}
	return body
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

// flushingWriter sends each part of a body as it comes. The part that completes a declared
// length needs no flush: the server sends it as soon as the handler returns.
type flushingWriter struct {
	w       http.ResponseWriter
	length  int64 // -1 if none is declared
	written int64
}

func (f *flushingWriter) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	f.written += int64(n)
	if err != nil || f.written == f.length {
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

func isPassedTrailer(name string) bool { return !isReport(name) && httpguts.ValidTrailerHeader(name) }

func sendTrailers(w http.ResponseWriter, trailer http.Header) {
	for name, values := range trailer {
		if isPassedTrailer(name) {
			delete(w.Header(), name) // or the server would repeat a header of the same name among the trailers
			w.Header()[http.TrailerPrefix+name] = values
		}
	}
}
