package conformance

import (
	"fmt"
	"net/http"
	"time"

	"github.com/penstock-go/penstock/core"
)

// serveRejectBlocks has the file's reject block shape /plain, and the policy's own on top of it /own.
func (w *world) serveRejectBlocks() {
	w.serve(block("reject", "status = 503", `content_type = "text/x-file"`, `body = "file"`),
		fixed("plain", 1, "1m"), fixed("own", 1, "1m", block("reject", `content_type = "text/x-policy"`, `body = "policy"`)),
		route("/plain", "plain"), route("/own", "own"))
	w.get("/plain").passes()
	w.get("/own").passes()
}

func appending(text string) func(*core.Rejection) {
	return func(r *core.Rejection) { r.Body = append(r.Body, text...) }
}

var rejectionCases = []Case{
	{"the default is a problem that no cache keeps", func(w *world) {
		w.serve(fixed("p", 1, "1m"), fixed("q", 9, "1m"), everywhere("q", "p"))
		w.request("POST /a").sending(jsonType, `{"unread":true}`).hasLeft(1).by("p").retryAfter(time.Minute)
	}},
	{"a status alone keeps the problem", func(w *world) {
		w.serve(block("reject", "status = 403"), fixed("p", 0, "1m"), everywhere("p"))
		w.get("/a").gets(http.StatusForbidden).by("p")
	}},
	{"the policy's block goes over the file's", func(w *world) {
		w.serveRejectBlocks()
		w.get("/plain").gets(http.StatusServiceUnavailable).says("file").has("Content-Type", "text/x-file").retryAfter(time.Minute)
		w.get("/own").gets(http.StatusServiceUnavailable).says("policy").has("Content-Type", "text/x-policy").remaining(0)
	}},
	{"the policy's hook, or else the general one, comes after the blocks", func(w *world) {
		w.options = append(w.options, core.OnRejected(appending(", general hook")), core.OnPolicyRejected("own", appending(", own hook")))
		w.serveRejectBlocks()
		w.get("/plain").times(2).gets(http.StatusServiceUnavailable).says("file, general hook")
		w.get("/own").times(2).gets(http.StatusServiceUnavailable).says("policy, own hook")
	}},
	{"the reject handler comes last, and the headers are kept for it", func(w *world) {
		w.options = append(w.options, core.OnRejected(appending(", hook")))
		w.app.Use[0].Reject = func(c Call, r *core.Rejection) {
			c.Respond(http.StatusTeapot, fmt.Sprintf("%s, handler: %d %s %s %v", r.Body, r.Status, r.Policy, r.Reason, r.RetryAfter))
		}
		w.serveRejectBlocks()
		w.get("/own").gets(http.StatusTeapot).says("policy, hook, handler: 503 own limit_reached 1m0s").retryAfter(time.Minute).remaining(0)
	}},
	{"the reject handler may end with the framework's error", func(w *world) {
		w.app.Use[0].Reject = func(c Call, r *core.Rejection) { c.Fail(r.Status) }
		w.serve(fixed("p", 1, "1m"), everywhere("p"))
		w.get("/a").hasLeft(1).retryAfter(time.Minute)
	}},
	{"a reject handler that writes nothing still refuses", func(w *world) {
		w.app.Use[0].Reject = func(Call, *core.Rejection) {}
		w.serve(fixed("p", 0, "1m"), everywhere("p"))
		if w.get("/a").send(false).admitted() {
			w.failf("the refused request reached its handler")
		}
	}},
	{"a hook changes the status and the headers, and a caller's text stays text", func(w *world) {
		w.options = append(w.options, core.OnRejected(func(r *core.Rejection) {
			r.Status = http.StatusPaymentRequired
			r.Header.Del("Retry-After")
			r.Header["Link"] = []string{"</plans>", "</help>"}
			r.Header.Set("X-Caller", r.Request.Identity().User)
		}))
		w.serve(fixed("p", 1, "1m"), everywhere("p"))
		a := w.get("/a").as("ann\r\nX-Extra: 1")
		a.passes()
		a.gets(http.StatusPaymentRequired).has("Retry-After").has("Link", "</plans>", "</help>").has("X-Extra").has("X-Caller", "ann  X-Extra: 1")
	}},
	{"the policy with the longest wait shapes it", func(w *world) {
		w.serve(fixed("short", 1, "1s", block("reject", `body = "short"`)), fixed("long", 1, "1h", block("reject", `body = "long"`)),
			everywhere("short", "long"))
		w.get("/a").hasLeft(1).says("long")
	}},
	{"a waiter that times out is shaped like any other", func(w *world) {
		w.options = append(w.options, core.OnRejected(func(r *core.Rejection) { r.Body = []byte(r.Reason) }))
		w.serve(atOnce("p", 1, queue(1)), everywhere("p"))
		running, waiter := w.get("/a").held(), w.get("/a").queued()
		w.get("/a").refused().says(string(core.QueueFull))
		w.advance(time.Minute)
		waiter.refused().says(string(core.QueueTimeout))
		running.finish()
	}},
	{"the access log shows it", func(w *world) {
		logged := make(chan int, 1)
		w.app.Log = func(status int) { logged <- status }
		w.serve(fixed("p", 0, "1m"), everywhere("p"))
		w.get("/a").refused()
		equal(w, "the logged status", receive(w, "the log line", logged), http.StatusTooManyRequests)
	}},
}
