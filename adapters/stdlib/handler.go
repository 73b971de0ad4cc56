package httplimit

import (
	"net/http"
	"sync"

	"github.com/penstock-go/penstock/adapters/kit/httpkit"
	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/driver"
)

// From returns the request's admission, which stays valid after the handler has
// returned. Without one it returns nil, whose methods return core.ErrNoAdmission.
// For a call that went through a [Transport], give it the response's Request.
func From(r *http.Request) *core.Admission {
	if call := outgoingCallOf(r); call != nil {
		return call.exchange.Admission()
	}
	return httpkit.From(r)
}

type exchange = httpkit.Exchange[*http.Request]

var exchanges httpkit.Exchanges[*http.Request]

func handler(m *mount) func(http.Handler) http.Handler {
	m.SetPlaces(0)
	var mu sync.Mutex
	places := 0
	return func(next http.Handler) http.Handler {
		// Some routers wrap anew for each request, and the engine need only know of more than one place.
		mu.Lock()
		defer mu.Unlock()
		if places < 2 {
			places++
			m.SetPlaces(places)
		}
		return &limited{m, next}
	}
}

type limited struct {
	*mount
	next http.Handler
}

func (l *limited) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !l.Alone() {
		l.serveAmongOthers(w, r)
		return
	}
	x := exchanges.Enter(nil, r, w, r)
	if l.AdmitDirectly(&x.Exchange, x, w.Header()) {
		x.Leave() // nobody will look for it
		l.next.ServeHTTP(w, r)
		return
	}
	if l.admit(x, w, r) {
		l.serve(x, w, r)
	}
	x.Leave()
}

// serveAmongOthers is for a request that may pass further mounts. They find its exchange by the response's
// header, which wrapped writers share. A few have one of their own, so what must not be missed also goes into a trail.
func (l *limited) serveAmongOthers(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	x := exchanges.Enter(header, r, w, r)
	defer x.Leave()
	if l.AdmitDirectly(&x.Exchange, x, header) || l.admit(x, w, r) {
		l.serve(x, w, r)
	}
}

// admit decides a request. It answers one that it does not admit.
func (l *limited) admit(x *exchange, w http.ResponseWriter, r *http.Request) bool {
	outcome := l.Decide(&x.Exchange, x)
	switch {
	case outcome == driver.Admitted:
		x.SetHeaders(w.Header())
	case outcome == driver.Refused && l.Reject != nil:
		l.reject(w, r, x.Reject())
	default:
		x.Respond()
	}
	return outcome == driver.Admitted
}

// serve hands an admitted request on.
func (l *limited) serve(x *exchange, w http.ResponseWriter, r *http.Request) {
	onward := r
	if l.NeedsTrail(&x.Exchange) {
		onward = x.WithTrail()
		defer copyBack(r, onward)
	}
	if x.Hold() == nil {
		l.next.ServeHTTP(w, onward)
		return
	}
	httpkit.Serve(l.next, w, onward, x.Hold())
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
