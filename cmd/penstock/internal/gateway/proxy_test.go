package gateway

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/textproto"
	"strings"
	"syscall"
	"testing"
)

const headerSettle, headerReset = "Penstock-Settle", "Penstock-Reset"

func TestUpstreamIsChosenByWholeSegments(t *testing.T) {
	named := func(name string) string {
		return service(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, name) })
	}
	g := start(t, perHour(100), "--upstream", "/api/="+named("api"), "--upstream", "/api/orders/*="+named("orders")+"/",
		"--upstream", strings.TrimPrefix(named("web"), "http://"))
	for path, want := range map[string]string{
		"/": "web", "/apix": "web", "/api": "api", "/api/": "api", "/api/orders2": "api", "/api/orders%2F7": "api",
		"/api/orders": "orders", "/api/orders/7?x=1": "orders", "/api/%6frders/7": "orders", "//api/orders": "orders",
	} {
		equal(t, path, g.raw("GET "+path).body, want)
	}
	g = start(t, perHour(100), "--upstream", "/api="+named("api"))
	equal(t, "a path with no upstream", g.get("/other").status, http.StatusNotFound)
}

func TestUpstreamSeesThePathThatWasMatched(t *testing.T) {
	g := start(t, perHour(100), "--upstream", "/="+service(t, mirror))
	for sent, want := range map[string]string{
		"/a/b?x=1&y=%20":           "/a/b?x=1&y=%20",
		"/a%2Fb/%6c/caf%C3%A9/":    "/a%2Fb/%6c/caf%C3%A9/",
		`/a%2Fb/"/c%2F"`:           "/a%2Fb/%22/c%2F%22",
		`/a\b#c`:                   "/a%5Cb%23c",
		"/a//b/.well-known/...":    "/a//b/.well-known/...",
		"///host/login":            "/host/login",
		"/a?key=1;key=2&b=3":       "/a?key=1;key=2&b=3",
		"/a?z=100%&a=%zz&&=":       "/a?z=100%&a=%zz&&=",
		"/a?":                      "/a?",
		"/a?key=1#2":               "/a?key=1%232",
		"http://ann:pw@shop.test":  "/",
		"http://shop.test/a%2Fb?c": "/a%2Fb?c",
	} {
		equal(t, sent, g.raw("GET "+sent).received(t).Target, want)
	}
}

func TestNoSpellingEscapesItsLimit(t *testing.T) {
	g := start(t, `
policy "closed" {
  algorithm = "fixed_window"
  limit     = 0
  window    = "1m"
}
route "POST /auth/login" { policies = [policy.closed] }
route "/public/*" { exempt = true }
`, "--upstream", service(t, mirror))
	for want, targets := range map[int][]string{
		http.StatusTooManyRequests: {
			"/auth/login", "/AUTH/Login/", "//auth/login", "/auth//login", "/auth/%6cogin", "/auth%2Flogin", `/auth\login`,
			"/auth/login;a=b", "/public/../auth/login", "/public/..;/auth/login", "/public/%2e%2e/auth/login", "http://x/auth/login",
		},
		http.StatusBadRequest: {
			"/auth//../login", "/x%2Fy/%2e%2e/auth/login", "/x%5Cy/.%2E/auth/login", "/auth/login%00", "/auth/login%0a", "x:auth/login",
		},
	} {
		for _, target := range targets {
			equal(t, target, g.raw("POST "+target).status, want)
		}
	}
	equal(t, "CONNECT", g.raw("CONNECT shop.example:80").status, http.StatusBadRequest)
	equal(t, "an overridden method", g.raw("GET /auth/login", "X-HTTP-Method-Override: POST").status, http.StatusBadRequest)
}

func TestAMethodInAFormOrQueryGetsThatMethodsLimits(t *testing.T) {
	g := start(t, `
policy "closed" {
  algorithm = "fixed_window"
  limit     = 0
  window    = "1m"
}
route "DELETE /orders/:id" { policies = [policy.closed] }
`, "--upstream", service(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	post := func(query, form string) answer {
		return g.send(http.MethodPost, g.url+"/orders/7"+query, strings.NewReader(form), "Content-Type: application/x-www-form-urlencoded")
	}
	equal(t, "in the query", post("?_method=DELETE", "").status, http.StatusTooManyRequests)
	equal(t, "in the form", post("", "a=1&_method=delete").status, http.StatusTooManyRequests)
	equal(t, "another method's form, as the service got it", post("", "_method=PUT&a=1").body, "_method=PUT&a=1")
}

func TestOnlyAQueryThatAPolicyCouldMisreadIsRefused(t *testing.T) {
	g := start(t, perHour(100, `key = query("key")`), "--upstream", service(t, mirror))
	for _, query := range []string{"filter=a;b&limit=5", "key=1&z=100%&a=%zz"} {
		equal(t, query, g.raw("GET /?"+query).received(t).Target, "/?"+query)
	}
	for _, query := range []string{"key=1&key=2", "a=1;key=2", "key=%zz"} {
		equal(t, query, g.raw("GET /?"+query).status, http.StatusBadRequest)
	}
}

var forgeries = []string{
	"X-Forwarded-For: 198.51.100.6, 203.0.113.9", "X-Forwarded-Host: front.example", "X-Forwarded-Proto: https", "X-Forwarded-Prefix: /v2",
	"Forwarded: for=198.51.100.6", "X-Real-IP: 198.51.100.6", "True-Client-IP: 198.51.100.6", "CF-Connecting-IP: 198.51.100.6",
	"X_Forwarded_For: 198.51.100.6", "X_Real_IP: 198.51.100.6", "X-Original-URL: /admin", "Penstock-Reset: api",
	"Connection: X-Forwarded-For, X-Real-IP, X-Forwarded-Proto",
}

func headerText(h http.Header) string {
	var text strings.Builder
	_ = h.Write(&text)
	return strings.ReplaceAll(strings.TrimSpace(text.String()), "\r\n", "; ")
}

func TestForwardingFollowsTrustedProxies(t *testing.T) {
	g := start(t, perHour(100), "--upstream", service(t, mirror))
	const direct = "X-Forwarded-For: 127.0.0.1; X-Forwarded-Host: shop.example; X-Forwarded-Proto: http; X-Real-Ip: 127.0.0.1"
	got := g.raw("GET /", forgeries...).received(t)
	equal(t, "from a stranger", headerText(got.Header), direct)
	equal(t, "Host", got.Host, "shop.example")

	reload := func(settings string) {
		writeFile(t, g.path, settings+"\n"+perHour(100))
		g.reload()
	}
	reload(`trusted_proxies = ["loopback"]`)
	equal(t, "from a trusted proxy", headerText(g.raw("GET /", forgeries...).received(t).Header),
		"X-Forwarded-For: 203.0.113.9; X-Forwarded-Host: front.example; X-Forwarded-Prefix: /v2; X-Forwarded-Proto: https; X-Real-Ip: 203.0.113.9")

	reload("trusted_proxies = [\"loopback\"]\nclient_ip_header = \"Forwarded\"")
	equal(t, "by Forwarded", headerText(g.raw("GET /", `Forwarded: for=198.51.100.6, for="[2001:db8::1]";proto=https`).received(t).Header),
		`Forwarded: for="[2001:db8::1]";host="shop.example";proto="https"; X-Forwarded-For: 2001:db8::1; `+
			"X-Forwarded-Host: shop.example; X-Forwarded-Proto: https; X-Real-Ip: 2001:db8::1")

	reload(`client_ip_header = "x-edge-ip"`)
	equal(t, "the file's own header, from a stranger", g.raw("GET /", "X-Edge-IP: 198.51.100.6").received(t).Header.Get("X-Edge-Ip"), "127.0.0.1")
}

func TestRewriteHost(t *testing.T) {
	upstream := service(t, mirror)
	got := start(t, perHour(1), "--upstream", upstream, "--rewrite-host").raw("GET /").received(t)
	equal(t, "Host", "http://"+got.Host, upstream)
	equal(t, "X-Forwarded-Host", got.Header.Get("X-Forwarded-Host"), "shop.example")
}

func TestUpstreamSeesTheKeyThatWasCounted(t *testing.T) {
	g := start(t, perHour(1, `key = header("X-Api-Key")`), "--upstream", service(t, mirror))
	got := g.raw("GET /", "X-Api-Key: one", "X_Api_Key: two", "Plain_Name: kept", "Connection: close, X-Api-Key").received(t).Header
	equal(t, "the key", got.Get("X-Api-Key"), "one")
	equal(t, "its alias", got.Get("X_Api_Key"), "")
	equal(t, "another name with an underscore", got.Get("Plain_Name"), "kept")
	equal(t, "the same key again", g.raw("GET /", "X-Api-Key: one").status, http.StatusTooManyRequests)
	equal(t, "the alias alone", g.raw("GET /", "X_Api_Key: one").received(t).Header.Get("X_Api_Key"), "")

	writeFile(t, g.path, perHour(10, `cost = number(header("X-Page-Size"), 1)`, `key = header("Own_Name")`))
	g.reload()
	got = g.raw("GET /", "X_Api_Key: one", "X_Page-Size: 900", "Own_Name: ann").received(t).Header
	equal(t, "the alias of a header that is no longer read", got.Get("X_Api_Key"), "one")
	equal(t, "the alias of one that is read now", got.Get("X_Page-Size"), "")
	equal(t, "one that is read with its underscore", got.Get("Own_Name"), "ann")
}

func TestOnlyWebsocketsUpgrade(t *testing.T) {
	g := start(t, perHour(1), "--upstream", service(t, mirror))
	got := g.raw("GET /", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABkAAQCAAAAAAIAAAAA").received(t).Header
	equal(t, "upgrade headers", got.Get("Connection")+got.Get("Upgrade")+got.Get("Http2-Settings"), "")
}

func TestQuotaHeadersAppearOnce(t *testing.T) {
	g := start(t, perHour(10), "--upstream", service(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Link", "</a.css>; rel=preload")
		w.Header().Set(headerSettle, "api=1")
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("X-RateLimit-Limit", "999")
		w.Header()["Content-Type"] = nil
		fmt.Fprint(w, "<html>")
	}))
	responses := bufio.NewReader(g.dial("GET /"))
	lines := textproto.NewReader(responses)
	status, _ := lines.ReadLine()
	hints, err := lines.ReadMIMEHeader()
	must(t, err)
	equal(t, "the first response", status+"; "+headerText(http.Header(hints)), "HTTP/1.1 103 Early Hints; Link: </a.css>; rel=preload")
	final := readAnswer(http.ReadResponse(responses, nil))
	equal(t, "limit", final.lines("X-RateLimit-Limit"), "10")
	equal(t, "remaining", final.lines("X-RateLimit-Remaining"), "9")
	equal(t, "a content type that the upstream did not give", final.lines("Content-Type"), "")
}

func TestAServicesOwnRefusalKeepsItsQuota(t *testing.T) {
	g := start(t, perHour(10), "--upstream", service(t, func(w http.ResponseWriter, r *http.Request) {
		if name := r.URL.Query().Get("with"); name != "" {
			w.Header().Set(name, "0")
		}
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	for name, want := range map[string]string{"X-RateLimit-Remaining": "/0/7", "RateLimit-Remaining": "/0/7", "X-RateLimit-Remaining-Tokens": "/0/7", "": "10//7"} {
		got := g.get("/?with=" + name)
		equal(t, "with "+name, got.lines("X-RateLimit-Limit")+"/"+got.lines(name)+"/"+got.lines("Retry-After"), want)
	}
}

func TestHopByHopHeadersEndAtTheGateway(t *testing.T) {
	g := start(t, perHour(10), "--upstream", service(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "X-Private")
		w.Header().Set("X-Private", "1")
		w.Header().Set("Keep-Alive", "timeout=5")
		w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
		mirror(w, r)
	}))
	got := g.raw("GET /", "Proxy-Authorization: Basic eA==", "Keep-Alive: timeout=5", "TE: gzip, trailers")
	sent := got.received(t).Header
	equal(t, "to the service", sent.Get("Proxy-Authorization")+sent.Get("Keep-Alive")+sent.Get("Te"), "trailers")
	equal(t, "to the caller", got.lines("X-Private")+got.lines("Keep-Alive")+got.lines("Set-Cookie"), "a=1|b=2")
}

func TestDeadUpstreamIsBadGatewayAndLeaksNoPermit(t *testing.T) {
	dead := httptest.NewServer(nil)
	dead.Close()
	g := start(t, strings.Replace(oneAtATime, "global = [policy.slots]", `route "/*" { policies = [policy.slots] }`, 1)+perHour(10), "--upstream", dead.URL)
	for i := range 3 {
		got := g.send(http.MethodPost, g.url+"/?key=hidden", strings.NewReader("body"))
		equal(t, "status", got.status, http.StatusBadGateway)
		equal(t, "remaining", got.lines("X-RateLimit-Remaining"), fmt.Sprint(9-i))
	}
	g.awaitUse(0, 0)
	equal(t, "log lines about it", strings.Count(g.log.String(), "an upstream failed"), 1)
	equal(t, "the query is in the log", strings.Contains(g.log.String(), "hidden"), false)
}

func TestBrokenResponseDoesNotLookComplete(t *testing.T) {
	g := start(t, oneAtATime, "--upstream", service(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "half")
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}))
	if got := g.get("/"); got.err == nil {
		t.Errorf("the caller read %q without an error", got.body)
	}
	g.awaitUse(0, 0)
}

func TestUpstreamSettles(t *testing.T) {
	g := start(t, perHour(1000, "estimate = 100"), "--upstream", service(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/header":
			w.Header().Set(headerSettle, "api = 10")
		case "/trailer":
			w.Header().Set("Trailer", headerSettle+", Checksum")
			fmt.Fprint(w, "stream")
			w.Header().Set(headerSettle, "api=200")
			w.Header().Set("Checksum", "7")
		case "/unannounced":
			w.(http.Flusher).Flush()
			w.Header().Set(http.TrailerPrefix+headerSettle, "api=1")
		case "/bad":
			w.Header().Set(headerSettle, "api=lots, other=1")
		}
	}))
	used := 0
	for _, step := range []struct {
		path, trailer string
		cost          int
	}{{"/header", "", 10}, {"/trailer", "Checksum: 7", 200}, {"/unannounced", "", 1}, {"/bad", "", 100}, {"/silent", "", 100}, {"/silent", "", 100}} {
		got := g.get(step.path)
		equal(t, step.path+": remaining", got.lines("X-RateLimit-Remaining"), fmt.Sprint(900-used))
		equal(t, step.path+": the report", got.lines(headerSettle), "")
		equal(t, step.path+": trailers", headerText(got.trailer), step.trailer)
		_, announced := got.trailer[headerSettle]
		equal(t, step.path+": the report is announced", announced, false)
		used += step.cost
	}
	g.log.await(t, "api=lots")
}

func TestUpstreamResetsLockout(t *testing.T) {
	g := start(t, perHour(2, `key = body("email")`, "count_status = [401]"), "--upstream", service(t, func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("password") == "right" {
			w.Header().Set(headerReset, "api")
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	var statuses []int
	for _, password := range []string{"wrong", "right", "wrong", "wrong", "right"} {
		got := g.send(http.MethodPost, g.url, strings.NewReader("email=ann&password="+password), "Content-Type: application/x-www-form-urlencoded")
		statuses = append(statuses, got.status)
		equal(t, "the report", got.lines(headerReset), "")
	}
	equal(t, "statuses", fmt.Sprint(statuses), "[401 200 401 401 429]")
}

func TestLeavingTakesNoFailureBack(t *testing.T) {
	for _, path := range []string{"/before-the-status", "/during-the-body"} {
		arrived := make(chan struct{}, 2)
		policies := strings.Replace(oneAtATime, "global = [policy.slots]", `route "/*" { policies = [policy.slots] }`, 1)
		g := start(t, policies+perHour(1, "count_status = [401]"), "--upstream", service(t, func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/":
				return
			case "/during-the-body":
				w.WriteHeader(http.StatusUnauthorized)
				w.(http.Flusher).Flush()
			}
			arrived <- struct{}{}
			<-r.Context().Done()
		}))
		conn := g.dial("GET " + path)
		<-arrived
		if path == "/during-the-body" {
			_, err := io.ReadFull(conn, make([]byte, 12))
			must(t, err)
		}
		conn.Close()
		g.awaitUse(0, 0)
		equal(t, "after leaving "+path, g.get("/").status, http.StatusTooManyRequests)
	}
}

func TestReload(t *testing.T) {
	g := start(t, perHour(10), "--upstream", service(t, mirror))
	equal(t, "at first", g.get("/").lines("X-RateLimit-Remaining"), "9")
	writeFile(t, g.path, perHour(20))
	g.log.await(t, "policies reloaded")
	equal(t, "after the file changed", g.get("/").lines("X-RateLimit-Remaining"), "18")

	writeFile(t, g.path, perHour(30, "key = user"))
	g.signals <- syscall.SIGHUP
	g.log.await(t, "reload failed")
	equal(t, "after a file that needs tokens", g.get("/").lines("X-RateLimit-Remaining"), "17")
}
