package ginlimit

import (
	"bufio"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/gin-gonic/gin"

	"github.com/penstock-go/penstock/adapters/kit/httpkit"
)

// nextHolding runs the handlers, and finishes the hold when their response has ended.
func nextHolding(c *gin.Context, x *exchange) {
	both := new(struct { // in one allocation
		hold   httpkit.Hold
		writer watcher
	})
	hold, writer, ctx := &both.hold, &both.writer, c.Request.Context()
	hold.Init(x.Hold(), c.Writer)
	writer.ResponseWriter, writer.hold = c.Writer, hold
	c.Writer = writer
	x.Holds = append(x.Holds, hold)

	defer hold.FinishIfPanicking()
	c.Next()

	if hold.Unanswered() && !c.Writer.Written() && len(c.Errors) > 0 && hold.Driver.NeedsStatus() {
		// In gin it is a middleware further out that turns c.Errors into a response.
		late := &lateWriter{watcher: watcher{c.Writer, hold}}
		late.noteStatus()
		c.Writer = late
		hold.AwaitStatus(ctx, func() int { return int(late.status.Load()) })
		return
	}
	status := c.Writer.Status()
	isDefault := status == http.StatusOK && (!c.Writer.Written() || !hold.Unanswered())
	if !isDefault {
		hold.Sent(status)
	}
	hold.Wrote(c.Writer.Size()) // after HandleContext, a handler may have written past the watcher
	hold.Returned(ctx)
}

// watchAgain puts back the watchers that HandleContext has dropped. One too many does no harm.
func watchAgain(c *gin.Context, holds []*httpkit.Hold) {
	if _, watched := c.Writer.(*watcher); watched {
		return
	}
	for _, hold := range holds {
		c.Writer = &watcher{c.Writer, hold}
	}
}

// watcher tells a hold of the status as it is sent, and of a hijack. In gin,
// WriteHeader sends nothing: the status can change until the first write.
type watcher struct {
	gin.ResponseWriter
	hold *httpkit.Hold
}

func (w *watcher) WriteHeaderNow() {
	w.hold.Sent(w.Status())
	w.ResponseWriter.WriteHeaderNow()
}

func (w *watcher) Write(p []byte) (int, error) {
	w.hold.Sent(w.Status())
	w.hold.Wrote(len(p))
	return w.ResponseWriter.Write(p)
}

func (w *watcher) WriteString(s string) (int, error) {
	w.hold.Sent(w.Status())
	w.hold.Wrote(len(s))
	return w.ResponseWriter.WriteString(s)
}

func (w *watcher) Flush() {
	w.hold.Sent(w.Status())
	w.ResponseWriter.Flush()
}

func (w *watcher) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return w.hold.Hijack(w.ResponseWriter)
}

func (w *watcher) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// lateWriter also keeps a status that is set and never written. Gin sends that
// one itself, past every wrapper, when the last middleware has returned.
type lateWriter struct {
	watcher
	// status is 0 while the writer has gin's default of 200, which nobody has chosen.
	status atomic.Int32
}

func (w *lateWriter) WriteHeader(status int) {
	w.ResponseWriter.WriteHeader(status)
	w.status.Store(int32(w.Status()))
}

func (w *lateWriter) noteStatus() {
	if status := w.Status(); status != http.StatusOK {
		w.status.Store(int32(status))
	}
}
