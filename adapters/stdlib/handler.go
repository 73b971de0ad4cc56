package httplimit

import (
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/penstock-go/penstock/adapters/internal/nethttp"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// From returns the request's admission, which stays valid after the handler has
// returned. Without one it returns nil, whose methods return core.ErrNoAdmission.
func From(r *http.Request) *core.Admission { return nethttp.AdmissionOf(r) }

type visit = nethttp.Visit[*http.Request]

var visits = sync.Pool{New: func() any { return new(visit) }}

func handler(l *limiter) func(http.Handler) http.Handler {
	var wrapped atomic.Int32
	return func(next http.Handler) http.Handler {
		// Some routers wrap anew for each request, and the engine need hear of it only once.
		if wrapped.Load() < 2 && wrapped.Add(1) == 2 {
			l.Mount.Repeat()
		}
		return &limited{l, next}
	}
}

type limited struct {
	*limiter
	next http.Handler
}

func (l *limited) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v := visits.Get().(*visit)
	v.HTTP, v.Context = r, r
	x := &v.Exchange
	if earlier := nethttp.PassageOf(r); earlier != nil {
		x.Resume(&earlier.Trail)
		v.Lent = earlier.Lent
	}
	if outcome := l.Decide(&v.Visit, v); outcome != driver.Admitted {
		if outcome == driver.Refused && l.Reject != nil {
			l.reject(w, r, nethttp.Rejection(w, x))
		} else {
			nethttp.Respond(w, x)
		}
		recycle(v)
		return
	}
	x.SetHeaders(w.Header())
	hold, onward := x.Hold(), r
	if x.NeedsTrail() {
		onward = &nethttp.NewPassage(r, x, v.Lent).Request
	}
	recycle(v)

	if onward != r {
		defer copyBack(r, onward)
	}
	if hold == nil {
		l.next.ServeHTTP(w, onward)
		return
	}
	ending, w := nethttp.Watch(w, r, hold)
	returned := false
	defer ending.FinishUnless(&returned)
	l.next.ServeHTTP(w, onward)
	returned = true
	ending.Returned(r.Context())
}

func recycle(v *visit) {
	v.HTTP = nil
	v.Reset()
	visits.Put(v)
}

// copyBack gives code further out what it looks for in its own request: the server
// removes a form's temporary files, and tracing middleware reads the pattern.
func copyBack(r, onward *http.Request) {
	if r.MultipartForm != onward.MultipartForm {
		r.MultipartForm = onward.MultipartForm
	}
	if r.Pattern != onward.Pattern {
		r.Pattern = onward.Pattern
	}
}

func (l *limited) reject(w http.ResponseWriter, r *http.Request, rejection *core.Rejection) {
	refusal := &refusalWriter{ResponseWriter: w, status: rejection.Status}
	l.Reject(refusal, r, rejection)
	refusal.start()
}

// refusalWriter has the rejection's status for its default, in place of 200.
type refusalWriter struct {
	http.ResponseWriter
	status  int
	started bool
}

func (w *refusalWriter) start() {
	if !w.started {
		w.WriteHeader(w.status)
	}
}

func (w *refusalWriter) WriteHeader(status int) {
	w.started = true
	w.ResponseWriter.WriteHeader(status)
}

func (w *refusalWriter) Write(p []byte) (int, error) {
	w.start()
	return w.ResponseWriter.Write(p)
}

func (w *refusalWriter) Flush() {
	w.start()
	_ = http.NewResponseController(w.ResponseWriter).Flush() // Flush has no way to fail
}

func (w *refusalWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
