package httpkit

import (
	"bufio"
	"io"
	"net"
	"net/http"

	"github.com/penstock-go/penstock/core/driver"
)

// Watch returns the Hold for an admitted request, and the writer that its handler must be given.
func Watch(w http.ResponseWriter, r *http.Request, hold *driver.Hold) (*Hold, http.ResponseWriter) {
	watcher := &hijackWriter{writer{ResponseWriter: w}}
	watcher.hold.Init(hold, w)
	switch {
	case r.ProtoMajor < 2:
		w = watcher
	case hold.NeedsStatus():
		w = &watcher.writer
	}
	return &watcher.hold, w
}

// writer notes the status, and keeps the optional methods of net/http's own writers.
type writer struct {
	http.ResponseWriter
	hold Hold
}

func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *writer) WriteHeader(status int) {
	w.ResponseWriter.WriteHeader(status)
	w.hold.Sent(status)
}

func (w *writer) Write(p []byte) (int, error) {
	w.hold.Sent(http.StatusOK)
	w.hold.Wrote(len(p))
	return w.ResponseWriter.Write(p)
}

func (w *writer) WriteString(s string) (int, error) {
	w.hold.Sent(http.StatusOK)
	w.hold.Wrote(len(s))
	return io.WriteString(w.ResponseWriter, s)
}

func (w *writer) Flush() { _ = w.FlushError() }

func (w *writer) FlushError() error {
	err := http.NewResponseController(w.ResponseWriter).Flush()
	if err == nil {
		w.hold.Sent(http.StatusOK)
	}
	return err
}

func (w *writer) Push(target string, opts *http.PushOptions) error {
	if pusher, ok := w.ResponseWriter.(http.Pusher); ok {
		return pusher.Push(target, opts)
	}
	return http.ErrNotSupported
}

// CloseNotify is deprecated, but gin's Stream panics without it.
func (w *writer) CloseNotify() <-chan bool {
	if notifier, ok := w.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return notifier.CloseNotify()
	}
	return nil
}

// hijackWriter adds the methods that only HTTP/1 has.
type hijackWriter struct{ writer }

func (w *hijackWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return w.hold.Hijack(w.ResponseWriter)
}

func (w *hijackWriter) ReadFrom(source io.Reader) (int64, error) {
	if w.hold.Driver.NeedsStatus() && w.hold.Unanswered() {
		// The source may be a long stream, and the status goes out with its first bytes.
		return io.Copy(&w.writer, source)
	}
	n, err := io.Copy(w.ResponseWriter, source)
	if n > 0 {
		w.hold.Sent(http.StatusOK)
		w.hold.Wrote(1)
	}
	return n, err
}
