package conformance

import (
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/core"
)

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
)

// request is what a client sends, who authentication finds it to be, and what
// the handler does with it. Its methods return changed copies.
type request struct {
	w *world
	// line is the method and the target, which go out as they are written.
	line     string
	host     string
	headers  []string
	body     string
	chunked  bool
	peer     netip.Addr
	identity core.Identity
	repeat   int

	// steps run in the handler before it answers.
	steps  []func(Call) error
	answer func(*visit, Call)
	// status is the one that answer leads to.
	status int
	// ownsBody says that a step reads the body, in place of the check that all of it arrived.
	ownsBody bool
}

func (w *world) request(line string) request {
	return request{w: w, line: line, host: "shop.test", repeat: 1}.from("127.0.0.1").answering(http.StatusOK)
}

func (w *world) get(target string) request { return w.request("GET " + target) }

func (r request) from(peer string) request {
	r.peer = netip.MustParseAddr(peer)
	return r
}

func (r request) on(host string) request {
	r.host = host
	return r
}

func (r request) with(name, value string) request {
	r.headers = append(slices.Clip(r.headers), name+": "+value)
	return r
}

func (r request) via(forwardedFor string) request { return r.with("X-Forwarded-For", forwardedFor) }

func (r request) sending(contentType, body string) request {
	r.body = body
	return r.with("Content-Type", contentType)
}

func (r request) inChunks() request {
	r.chunked = true
	return r
}

func (r request) as(user string) request {
	r.identity.User = user
	return r
}

func (r request) claiming(name string, value any) request {
	claims := make(map[string]any)
	maps.Copy(claims, r.identity.Claims)
	claims[name] = value
	r.identity.Claims = claims
	return r
}

func (r request) times(n int) request {
	r.repeat = n
	return r
}

func (r request) doing(step func(Call) error) request {
	r.steps = append(slices.Clip(r.steps), step)
	return r
}

func (r request) settling(policy string, cost int64) request {
	return r.doing(func(c Call) error { return c.Admission().Settle(policy, cost) })
}

func (r request) ending(status int, answer func(*visit, Call)) request {
	r.status, r.answer = status, answer
	return r
}

func (r request) answering(status int) request {
	return r.ending(status, func(_ *visit, c Call) { c.Respond(status, "done") })
}

func (r request) failing(status int) request {
	return r.ending(status, func(_ *visit, c Call) { c.Fail(status) })
}

func (r request) panicking() request {
	return r.ending(http.StatusInternalServerError, func(*visit, Call) { panic("the handler is meant to panic") })
}

// passes checks that the handler runs and its answer arrives.
func (r request) passes() (last response) {
	for range r.repeat {
		last = r.send(false).passes()
	}
	return last
}

// gets checks that the request is answered with a status, and that no handler runs.
func (r request) gets(status int) (last response) {
	for range r.repeat {
		last = r.send(false).gets(status)
	}
	return last
}

func (r request) refused() response { return r.gets(http.StatusTooManyRequests) }

// hasLeft checks that just n requests pass.
func (r request) hasLeft(n int) response {
	r.times(n).passes()
	return r.times(1).refused()
}

// held leaves the request in its handler, until the visit's finish.
func (r request) held() *visit { return r.send(true).runs() }

// queued leaves the request in a queue. Once admitted, it is held.
func (r request) queued() *visit {
	before, _ := r.w.load()
	v := r.send(true)
	r.w.until(func() error {
		v.waits()
		if now, _ := r.w.load(); now <= before {
			return fmt.Errorf("%v joined no queue", v)
		}
		return nil
	})
	return v
}

// together sends all the requests at once. It returns those that are held in
// their handlers, after it has checked that the rest were refused.
func (r request) together() (held []*visit) {
	visits := make([]*visit, r.repeat)
	for i := range visits {
		visits[i] = r.send(true)
	}
	for _, v := range visits {
		if v.admitted() {
			held = append(held, v)
		} else {
			v.refused()
		}
	}
	return held
}

// race sends all the requests at once, and lets their handlers answer only when
// each has been admitted, queued or refused. It returns how many were handled in the end.
func (r request) race() (handled int) {
	visits := make([]*visit, r.repeat)
	for i := range visits {
		visits[i] = r.send(true)
	}
	r.w.until(func() error {
		placed, _ := r.w.load()
		for _, v := range visits {
			select {
			case <-v.entered:
				placed++
			case <-v.answered:
				placed++
			default:
			}
		}
		if placed < int64(len(visits)) {
			return fmt.Errorf("only %d of %d requests were admitted, queued or answered", placed, len(visits))
		}
		return nil
	})
	for _, v := range visits {
		close(v.released)
	}
	for _, v := range visits {
		if v.admitted() {
			v.passes()
			handled++
		} else {
			v.refused()
		}
	}
	return handled
}

func (r request) send(hold bool) *visit {
	w := r.w
	conn := w.kept
	w.kept = nil
	if conn == nil {
		var err error
		conn, err = w.network.dial(r.peer)
		w.must(err)
	}
	v := w.newVisit(r, conn, hold)
	w.must(conn.SetWriteDeadline(time.Now().Add(w.harness.Patience)))
	_, err := conn.Write(r.wire(v.id))
	w.must(err)
	go v.listen()
	return v
}

func (r request) wire(visit int) []byte {
	text := fmt.Appendf(nil, "%s HTTP/1.1\r\nHost: %s\r\n%s: %d\r\n", r.line, r.host, visitHeader, visit)
	for _, line := range r.headers {
		text = append(text, line+"\r\n"...)
	}
	switch {
	case r.chunked:
		text = append(text, "Transfer-Encoding: chunked\r\n\r\n"...)
		for chunk := range slices.Chunk([]byte(r.body), 7) {
			text = fmt.Appendf(text, "%x\r\n%s\r\n", len(chunk), chunk)
		}
		return append(text, "0\r\n\r\n"...)
	case r.body != "" || strings.HasPrefix(r.line, "P"):
		text = fmt.Appendf(text, "Content-Length: %d\r\n", len(r.body))
	}
	return append(text, "\r\n"+r.body...)
}
