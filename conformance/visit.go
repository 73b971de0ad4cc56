package conformance

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/core"
)

// visitHeader leads the app from a Call to its visit.
const visitHeader = "X-Visit"

// visit is a request that has been sent, as both the client and the app see it.
type visit struct {
	request
	id   int
	conn *connection

	// entered is closed by the handler, which then waits for released.
	entered, released chan struct{}
	// resumed lets a stream go on after its first piece.
	resumed chan struct{}
	// answered is closed once head or headErr is set.
	answered chan struct{}
	head     *http.Response
	headErr  error

	handled, identified atomic.Int64
	authenticated       atomic.Bool

	mu        sync.Mutex
	admission *core.Admission
	appErr    error
}

func (w *world) newVisit(r request, conn *connection, hold bool) *visit {
	w.mu.Lock()
	defer w.mu.Unlock()
	v := &visit{
		request: r, id: len(w.visits), conn: conn,
		entered: make(chan struct{}), released: make(chan struct{}), resumed: make(chan struct{}), answered: make(chan struct{}),
	}
	if !hold {
		close(v.released)
	}
	w.visits = append(w.visits, v)
	return v
}

func (v *visit) String() string { return fmt.Sprintf("request %d (%s)", v.id+1, v.line) }

func (w *world) visitOf(c Call) *visit {
	id, err := strconv.Atoi(c.Header(visitHeader))
	if err != nil {
		panic(err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.visits[id]
}

// identify is the app's function for WithIdentity.
func (w *world) identify(c Call) core.Identity {
	v := w.visitOf(c)
	v.identified.Add(1)
	return v.identity
}

// sameBody lets another server than net/http's give the parts of a multipart form in any order.
// fasthttp parses such a form before any middleware runs, and writes it out again from a map.
func (w *world) sameBody(got, sent string) bool {
	if w.onNetHTTP {
		return got == sent
	}
	const delimiter = "--b"
	gotParts, sentParts := strings.Split(got, delimiter), strings.Split(sent, delimiter)
	slices.Sort(gotParts)
	slices.Sort(sentParts)
	return slices.Equal(gotParts, sentParts)
}

// handle is the app's handler.
func (w *world) handle(c Call) {
	v := w.visitOf(c)
	if !v.ownsBody {
		body, err := c.Body()
		v.note(err)
		if !w.sameBody(string(body), v.body) {
			v.note(fmt.Errorf("the body is %q, want %q", body, v.body))
		}
	}
	v.mu.Lock()
	v.admission = c.Admission()
	v.mu.Unlock()
	if v.handled.Add(1) == 1 {
		close(v.entered)
	}
	v.pause(v.released)
	for _, step := range v.steps {
		v.note(step(c))
	}
	v.answer(v, c)
}

func (v *visit) pause(until <-chan struct{}) {
	select {
	case <-until:
	case <-v.w.over:
	}
}

// note keeps an error of the app's side for the case's goroutine.
func (v *visit) note(err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.appErr = errors.Join(v.appErr, err)
}

// given is what From gave the handler.
func (v *visit) given() *core.Admission {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.admission
}

func (v *visit) listen() {
	method, _, _ := strings.Cut(v.line, " ")
	for v.headErr == nil && (v.head == nil || v.head.StatusCode == http.StatusContinue) {
		v.head, v.headErr = http.ReadResponse(v.conn.reader, &http.Request{Method: method}) //nolint:bodyclose // the connection is closed instead
	}
	close(v.answered)
}

// admitted waits until the handler runs or an answer comes.
func (v *visit) admitted() bool {
	select {
	case <-v.entered:
	case <-v.answered:
	case <-time.After(v.w.harness.Patience):
		v.w.failf("%v neither reached its handler nor was answered", v)
	}
	return v.handled.Load() > 0
}

func (v *visit) runs() *visit {
	if !v.admitted() {
		v.w.failf("%v got %d, want it to reach its handler", v, v.begins())
	}
	return v
}

func (v *visit) waits() {
	select {
	case <-v.entered:
		v.w.failf("%v reached its handler, want it to wait", v)
	case <-v.answered:
		v.w.failf("%v got %d, want it to wait", v, v.begins())
	default:
	}
}

// begins waits for the head of the response, and returns its status.
func (v *visit) begins() int {
	v.w.must(v.conn.SetReadDeadline(time.Now().Add(v.w.harness.Patience)))
	<-v.answered
	if v.headErr != nil {
		v.w.failf("%v got no response: %w", v, v.headErr)
	}
	return v.head.StatusCode
}

// ends reads the response to its end.
func (v *visit) ends() response {
	status := v.begins()
	body, err := io.ReadAll(v.head.Body)
	if err != nil {
		v.w.failf("%v got a broken body: %w", v, err)
	}
	if v.w.keepAlive && !v.head.Close {
		v.w.must(v.conn.SetReadDeadline(time.Time{}))
		v.w.kept = v.conn
	} else {
		v.conn.hangUp()
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.appErr != nil {
		v.w.failf("%v, in its handler: %w", v, v.appErr)
	}
	return response{v, status, v.head.Header, string(body)}
}

func (v *visit) expect(status int, handled int64) response {
	r := v.ends()
	if r.status != status || v.handled.Load() != handled {
		v.w.failf("%v got %d and its handler ran %d times, want %d and %d times", v, r.status, v.handled.Load(), status, handled)
	}
	return r
}

func (v *visit) passes() response { return v.expect(v.status, 1) }

func (v *visit) gets(status int) response {
	if v.admitted() {
		v.w.failf("%v reached its handler, want %d", v, status)
	}
	return v.expect(status, 0)
}

func (v *visit) refused() response { return v.gets(http.StatusTooManyRequests) }

// finish lets a held handler answer.
func (v *visit) finish() response {
	close(v.runs().released)
	return v.passes()
}

func (v *visit) leave() { v.conn.Close() }

func finish(visits ...*visit) {
	for _, v := range visits {
		v.finish()
	}
}
