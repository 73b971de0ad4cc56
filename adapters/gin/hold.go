package ginlimit

import (
	"bufio"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/gin-gonic/gin"

	"github.com/penstock-go/penstock/adapters/internal/nethttp"
	"github.com/penstock-go/penstock/core/driver"
)

// nextHolding runs the handlers, and finishes the hold when their response has ended.
func nextHolding(c *gin.Context, f *flight, hold *driver.Hold) {
	both := &struct {
		ending nethttp.Ending
		writer hijackWatcher
	}{ending: nethttp.Ending{Hold: hold}}
	ending, ctx := &both.ending, c.Request.Context()
	both.writer = hijackWatcher{c.Writer, ending}
	c.Writer, f.Endings = &both.writer, append(f.Endings, ending)

	returned := false
	defer ending.FinishUnless(&returned)
	c.Next()
	returned = true

	status := c.Writer.Status()
	if !c.Writer.Written() && len(c.Errors) > 0 && hold.NeedsStatus() {
		// In gin a middleware further out turns c.Errors into a response.
		late := &lateWriter{ResponseWriter: c.Writer}
		late.status.Store(int32(status))
		late.answered = ending.AwaitErrorHandler(ctx, func() int { return int(late.status.Load()) })
		c.Writer = late
		return
	}
	if status != http.StatusOK || (c.Writer.Written() && !ending.Hijacked()) { // 200 is also what gin has for none
		ending.Sent(status)
	}
	ending.Returned(ctx)
}

// watchAgain puts back the watchers that HandleContext has dropped. One too many does no harm.
func watchAgain(c *gin.Context, endings []*nethttp.Ending) {
	if _, watched := c.Writer.(*hijackWatcher); !watched {
		for _, ending := range endings {
			c.Writer = &hijackWatcher{c.Writer, ending}
		}
	}
}

type hijackWatcher struct {
	gin.ResponseWriter
	ending *nethttp.Ending
}

func (w *hijackWatcher) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return w.ending.Hijack(w.ResponseWriter)
}

func (w *hijackWatcher) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// lateWriter reports the status of a response that is written after the middleware has returned.
type lateWriter struct {
	gin.ResponseWriter
	status   atomic.Int32
	answered func(status int)
}

// WriteHeader sends nothing in gin: the status can change until the first write.
func (w *lateWriter) WriteHeader(status int) {
	w.ResponseWriter.WriteHeader(status)
	w.status.Store(int32(w.Status()))
}

func (w *lateWriter) WriteHeaderNow() {
	w.answered(w.Status())
	w.ResponseWriter.WriteHeaderNow()
}

func (w *lateWriter) Write(p []byte) (int, error) {
	w.answered(w.Status())
	return w.ResponseWriter.Write(p)
}

func (w *lateWriter) WriteString(s string) (int, error) {
	w.answered(w.Status())
	return w.ResponseWriter.WriteString(s)
}

func (w *lateWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
