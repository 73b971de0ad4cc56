package llm

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
)

// maxHeldBytes is the largest request that keeps a Content-Length. A larger one is passed on as it comes.
const maxHeldBytes = 256 << 10

// A service might make sense of a body that the gateway cannot read, and stream its answer without the usage.
var (
	// ErrEncoded is a request for a completion whose body is compressed.
	ErrEncoded = errors.New("llm: the request has a Content-Encoding")
	// ErrNotJSON is a request for a completion whose body is not one JSON object in UTF-8.
	ErrNotJSON = errors.New("llm: the request is not one JSON object")
)

// isCompletion reports whether a request is for OpenAI's chat or text completions, however its
// path is spelt. The other APIs always send their usage, and refuse to be asked for it.
func isCompletion(r *http.Request) bool {
	if r.Body == nil {
		return false
	}
	var last string
	for segment := range strings.FieldsFuncSeq(strings.ToLower(r.URL.Path), func(c rune) bool { return c == '/' || c == '\\' }) {
		if end := strings.IndexAny(segment, ";."); end >= 0 {
			segment = segment[:end] // routers may ignore parameters and an extension
		}
		last = cmp.Or(segment, last)
	}
	return last == "completions" || last == "chat"
}

// demandUsage gives a request a body that asks for the usage, if it asks for a stream.
func (m *Meter) demandUsage(r *http.Request) error {
	if encoding := strings.Join(r.Header["Content-Encoding"], ","); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return ErrEncoded
	}
	original := r.Body
	edited, editor := io.Pipe()
	context.AfterFunc(r.Context(), func() { edited.Close() }) // ends the editor, if the rest is never read
	go func() {
		out := bufio.NewWriter(editor)
		added, err := includeUsage(out, original)
		m.uninvited.Store(added)
		editor.CloseWithError(cmp.Or(err, out.Flush()))
	}()

	start, err := io.ReadAll(io.LimitReader(edited, maxHeldBytes+1))
	if err != nil {
		return err
	}
	r.ContentLength = int64(len(start))
	if len(start) > maxHeldBytes {
		r.ContentLength = -1
	}
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), edited))
	return nil
}
