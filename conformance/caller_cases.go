package conformance

import (
	"strconv"
	"strings"
)

const behindProxies = `trusted_proxies = ["127.0.0.1", "10.0.0.0/8"]`

// serveOnePerKey allows each key one request.
func (w *world) serveOnePerKey(key string) {
	w.serve(fixed("p", 1, "1m", "key = "+key), everywhere("p"))
}

var callerCases = []Case{
	{"a forged forwarding header gains nothing", func(w *world) {
		w.serve(behindProxies, fixed("p", 2, "1m"), everywhere("p"))
		a := w.get("/a")
		a.via("198.51.100.1, 203.0.113.9").passes()
		a.via("198.51.100.2, 203.0.113.9").passes()
		a.via("198.51.100.3, 203.0.113.9").refused()
		stranger := a.from("127.0.0.7")
		stranger.via("198.51.100.4").passes()
		stranger.via("198.51.100.5").passes()
		stranger.via("198.51.100.6").refused()
	}},
	{"no forwarding header is believed by default, and the log says so once", func(w *world) {
		w.serveOnePerKey("ip")
		a := w.get("/a")
		a.passes()
		a.via("198.51.100.1").times(2).refused()
		a.with("X-Real-IP", "198.51.100.2").refused()
		a.with("Forwarded", "for=198.51.100.3").refused()
		equal(w, "hints at trusted_proxies", w.logged("trusted_proxies"), 1)
	}},
	{"all lines of the forwarding header are read, from the right", func(w *world) {
		w.serve(behindProxies, fixed("p", 1, "1m"), everywhere("p"))
		a := w.get("/a")
		a.via("198.51.100.1").via("203.0.113.9").passes()
		a.via("198.51.100.2").via("203.0.113.9, 10.0.0.1").via("10.0.0.2").refused()
		a.with("x-forwarded-for", "203.0.113.9").refused()
		a.via("203.0.113.9").via("198.51.100.1").passes()
	}},
	{"ports and mapped addresses make no new caller", func(w *world) {
		w.serve(behindProxies, fixed("p", 1, "1m"), everywhere("p"))
		a := w.get("/a")
		a.via("203.0.113.9:5001").passes()
		a.via("203.0.113.9:5002").refused()
		a.via("::ffff:203.0.113.9").refused()
		a.via("[2001:db8::1]:5001").passes()
		a.via("[2001:db8::1]:5002").refused()
		a.via("2001:DB8:0::1").refused()
	}},
	{"an entry that is no address ends the walk", func(w *world) {
		w.serve(behindProxies, fixed("p", 1, "1m"), everywhere("p"))
		a := w.get("/a")
		a.via("198.51.100.1, unknown, 10.0.0.5").passes()
		a.via("198.51.100.2, other, 10.0.0.5").refused()
		a.via("nonsense").passes()
		a.refused()
	}},
	{"IPv6 callers are counted by prefix", func(w *world) {
		w.serveOnePerKey("ip")
		w.get("/a").from("2001:db8:0:100::1").passes()
		w.get("/a").from("2001:db8:0:1ff::2").refused()
		w.get("/a").from("2001:db8:0:200::1").passes()
	}},
	{"Forwarded is read when the file names it", func(w *world) {
		w.serve(behindProxies, `client_ip_header = "Forwarded"`, fixed("p", 1, "1m"), everywhere("p"))
		a := w.get("/a")
		a.with("Forwarded", `for=198.51.100.1, For="[2001:db8::1]:80";proto=https`).passes()
		a.with("Forwarded", `for="[2001:db8::1]"`).with("Forwarded", "for=10.0.0.1").via("198.51.100.2").refused()
		a.with("Forwarded", "for=198.51.100.1").passes()
	}},
	{"a header with one address is believed only from a proxy", func(w *world) {
		w.serve(behindProxies, `client_ip_header = "CF-Connecting-IP"`, fixed("p", 1, "1m"), everywhere("p"))
		a := w.get("/a")
		a.with("CF-Connecting-IP", "198.51.100.1").hasLeft(1)
		a.with("CF-Connecting-IP", "198.51.100.2").passes()
		a.from("127.0.0.7").with("CF-Connecting-IP", "198.51.100.3").passes()
		a.from("127.0.0.7").with("CF-Connecting-IP", "198.51.100.4").refused()
	}},
	{"an absent key falls back to the address", func(w *world) {
		w.serveOnePerKey(`header("X-Api-Key")`)
		a := w.get("/a")
		a.hasLeft(1)
		a.with("X-Api-Key", "").refused()
		a.from("127.0.0.2").passes()
		a.with("X-Api-Key", "127.0.0.1").passes()
	}},
	{"the default key is the user, or else the address", func(w *world) {
		w.serve(fixed("p", 1, "1m"), everywhere("p"))
		a := w.get("/a")
		a.as("ann").passes()
		a.as("ann").from("127.0.0.2").refused()
		a.as("bob").passes()
		a.hasLeft(1)
		a.as("127.0.0.1").passes()
	}},
	{"keys outlive the buffers of a connection", func(w *world) {
		w.keepAlive = true
		w.serveOnePerKey(`[header("X-Key"), query("q"), cookie("c"), path]`)
		keyed := func(key string) request {
			return w.get("/"+key+"?q="+key).with("X-Key", key).with("Cookie", "c="+key)
		}
		keyed("aaaa").passes()
		keyed("bbbb").passes()
		keyed("aaaa").refused()
		keyed("bbbb").refused()
	}},
	{"the parts of a compound key do not merge", func(w *world) {
		w.serveOnePerKey(`[header("A"), header("B")]`)
		for _, parts := range [][2]string{{"a:b", "c"}, {"a", "b:c"}, {"ab", "c"}, {"a", "bc"}, {"c", "ab"}, {"x", ""}, {"", "x"}} {
			w.get("/a").with("A", parts[0]).with("B", parts[1]).hasLeft(1)
		}
	}},
	{"long keys that differ at the end stay apart", func(w *world) {
		w.serveOnePerKey(`header("X-Key")`)
		long := strings.Repeat("k", 2000)
		w.get("/a").with("X-Key", long+"1").hasLeft(1)
		w.get("/a").with("X-Key", long+"2").hasLeft(1)
	}},
	{"a host has one spelling", func(w *world) {
		w.serveOnePerKey("host")
		w.get("/a").on("one.test").passes()
		w.get("/a").on("ONE.test.:8080").refused()
		w.get("http://one.test/a").on("one.test").refused()
		w.get("/a").on("two.test").passes()
	}},
	{"a query value is decoded", func(w *world) {
		w.serveOnePerKey(`query("q")`)
		w.get("/a?q=a+b").passes()
		w.get("/a?x=1&%71=%61%20b").refused()
		w.get("/a?q=ab").passes()
	}},
	{"a cookie is found among others", func(w *world) {
		w.serveOnePerKey(`cookie("id")`)
		w.get("/a").with("Cookie", "id=1").passes()
		w.get("/a").with("Cookie", "other=2; id=1").refused()
		w.get("/a").with("Cookie", "other=3").with("Cookie", "id=1").refused()
		w.get("/a").with("Cookie", "sid=1; id=2").passes()
	}},
	{"a header that the server keeps apart can be a key", func(w *world) {
		w.serveOnePerKey(`[header("user-agent"), header("Content-Type")]`)
		w.get("/a").with("User-Agent", "one").hasLeft(1)
		w.get("/a").with("User-Agent", "two").hasLeft(1)
		w.get("/a").with("User-Agent", "two").with("Content-Type", "text/plain").hasLeft(1)
	}},
	{"a path has one spelling as a key", func(w *world) {
		w.serveOnePerKey("[method, path]")
		w.get("/a/b").passes()
		w.get("/A/%62/?x=1").refused()
		w.get("/a/c").passes()
		w.request("POST /a/b").passes()
	}},
	{"a flood of new keys neither frees a limited caller nor is locked out", func(w *world) {
		w.keepAlive = true
		w.serve(fixed("p", 3, "1m", `key = header("X-Key")`, `scope = "instance"`, "max_keys = 100"), everywhere("p"))
		w.get("/a").with("X-Key", "limited").hasLeft(3)
		for i := range 400 {
			w.get("/a").with("X-Key", strconv.Itoa(i)).passes()
		}
		w.get("/a").with("X-Key", "limited").refused()
	}},
}
