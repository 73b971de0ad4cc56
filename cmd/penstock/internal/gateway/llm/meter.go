// Package llm finds how many tokens a language model's answer used, as the answer
// passes through. It knows the APIs of OpenAI, Anthropic and Gemini, whole or streamed.
package llm

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
)

// Meter follows one request. Call Ask, Receive, Copy and Tokens, in that order.
type Meter struct {
	// uninvited says that the usage was asked for by the gateway and not by the caller.
	uninvited atomic.Bool

	encoding       string
	events, hiding bool
	usage          usage
	complete       bool
}

// Ask changes a request that is about to be sent, so that its answer has a usage that
// can be read. The request's context must end once it is done with.
func (m *Meter) Ask(r *http.Request) error {
	// A caller could otherwise choose an encoding that hides the usage.
	encoding := "identity"
	if acceptsGzip(r.Header) {
		encoding = "gzip"
	}
	r.Header["Accept-Encoding"] = []string{encoding}
	if !isCompletion(r) {
		return nil
	}
	return m.demandUsage(r)
}

func acceptsGzip(h http.Header) bool {
	for item := range strings.SplitSeq(strings.ToLower(strings.Join(h["Accept-Encoding"], ",")), ",") {
		name, weight, weighted := strings.Cut(item, ";")
		if strings.TrimSpace(name) == "gzip" {
			return !weighted || strings.ContainsAny(weight, "123456789") // q=0 refuses it
		}
	}
	return false
}

// Receive looks at an answer's headers, and changes them if Copy will change its body.
func (m *Meter) Receive(response *http.Response) {
	h := response.Header
	m.encoding = strings.ToLower(strings.Join(h["Content-Encoding"], ","))
	m.events = strings.HasPrefix(strings.ToLower(h.Get("Content-Type")), "text/event-stream")
	m.hiding = m.events && m.uninvited.Load() && decoders[m.encoding] != nil
	if m.hiding {
		h.Del("Content-Encoding")
		h.Del("Content-Length")
		response.ContentLength = -1
	}
}

var decoders = map[string]func(io.Reader) (io.Reader, error){
	"":         func(r io.Reader) (io.Reader, error) { return r, nil },
	"identity": func(r io.Reader) (io.Reader, error) { return r, nil },
	"gzip":     func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	"deflate":  func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) },
}

// Copy passes an answer's body to the caller. Each part is written before it is looked at.
// If the caller leaves, Copy reads on for as long as the body lets it, to find the usage.
func (m *Meter) Copy(caller io.Writer, body io.Reader) error {
	if m.hiding {
		hider := &usageHider{to: caller}
		pass := &tap{from: m.decode(body), to: hider}
		m.read(pass)
		return cmp.Or(m.finish(pass), hider.finish())
	}
	pass := &tap{from: body, to: caller}
	m.read(m.decode(pass))
	return m.finish(pass)
}

// decode returns a reader that fails if the body cannot be decoded.
func (m *Meter) decode(body io.Reader) io.Reader {
	open := decoders[m.encoding]
	if open == nil {
		return failingReader{errors.ErrUnsupported}
	}
	decoded, err := open(body)
	if err != nil {
		return failingReader{err}
	}
	return decoded
}

func (m *Meter) read(text io.Reader) {
	if m.events {
		m.usage.readEvents(text)
	} else {
		m.usage.readObjects(scanner{bufio.NewReaderSize(text, 32<<10)})
	}
}

// finish passes on whatever read had no use for.
func (m *Meter) finish(pass *tap) error {
	_, err := io.Copy(io.Discard, pass)
	m.complete = err == nil
	return cmp.Or(err, pass.writeErr)
}

// Tokens returns the usage that the answer has shown, or 0 if it has shown none.
// Unless that is final, as when a stream breaks off, the request may have used more.
func (m *Meter) Tokens() (tokens int64, final bool) {
	return m.usage.tokens(), m.complete && !m.usage.opening
}

// tap is io.TeeReader, except that it goes on after a write has failed, and repeats a read's error.
type tap struct {
	from              io.Reader
	to                io.Writer
	readErr, writeErr error
}

func (t *tap) Read(p []byte) (n int, err error) {
	if t.readErr != nil {
		return 0, t.readErr
	}
	n, t.readErr = t.from.Read(p)
	if n > 0 && t.writeErr == nil {
		_, t.writeErr = t.to.Write(p[:n])
	}
	return n, t.readErr
}

type failingReader struct{ err error }

func (r failingReader) Read([]byte) (int, error) { return 0, r.err }
