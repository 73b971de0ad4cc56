package conformance

import (
	"database/sql"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// tenantID is laid out like a UUID.
type tenantID [16]byte

func (id tenantID) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "tenant-%d", id[0]), nil }

// valueCases are about what expressions find in a request.
var valueCases = []Case{
	{"an account is one budget in every format of body", func(w *world) {
		w.serve(fixed("p", 6, "1m", byAccount), everywhere("p"))
		post := w.request("POST /login")
		post.sending(jsonType, `{"email":"ann"}`).passes().remaining(5)
		post.sending(formType, "email=ann").passes().remaining(4)
		post.sending(multipartType, multipartForm("email", "ann")).passes().remaining(3)
		post.sending(multipartType, multipartForm("email", "ann")).inChunks().passes().remaining(2)
		post.sending("text/plain;charset=UTF-8", `{"email":"ann"}`).passes().remaining(1)
		post.sending(jsonType, "\ufeff"+`{"email":"ann"}`).passes().remaining(0)
		post.sending(multipartType, multipartForm("email", "bob")).passes().remaining(5)
	}},
	{"a photo passes by default", func(w *world) {
		w.serve(fixed("p", 100, "1m", `cost = number(body("max_tokens"), 1)`), everywhere("p"))
		chat := `{"photo":"` + strings.Repeat("A", 1_500_000) + `","max_tokens":40}`
		w.request("POST /chat").sending(jsonType, chat).passes().remaining(60)
	}},
	{"a route has its own max_body, and a 413 names it", func(w *world) {
		w.serve("max_body = 50", fixed("p", 9, "1m", byAccount), everywhere("p"),
			block(`route "/up/*"`, "max_body = 200"), block(`route "/up/small"`, "max_body = 30"), route("/up/own", "p"))
		sized := func(path string, size int) request {
			return w.request("POST "+path).sending(formType, "email=a&x="+strings.Repeat("a", size-len("email=a&x=")))
		}
		for path, bound := range map[string]int{"/a": 50, "/up/a": 200, "/up/own": 200, "/up/small": 30} {
			sized(path, bound).passes().limit(9)
			for _, tooLarge := range []request{sized(path, bound+1), sized(path, bound+1).inChunks()} {
				tooLarge.gets(http.StatusRequestEntityTooLarge).mentions(strconv.Itoa(bound) + " bytes")
			}
		}
	}},
	{"a batch costs its length", func(w *world) {
		w.serve(fixed("named", 10, "1m", `cost = length(body("items"))`), fixed("whole", 10, "1m", `cost = length(body(""))`),
			route("/named", "named"), route("/whole", "whole"))
		named := w.request("POST /named")
		named.sending(jsonType, `{"items":[1,[2,3],{"a":"]"}]}`).passes().remaining(7)
		named.sending(formType, "items[]=a&items[]=b").passes().remaining(5)
		named.sending(jsonType, `{}`).passes().remaining(4)
		named.sending(jsonType, `{"items":[1],"Items":[1,2,3]}`).gets(http.StatusBadRequest)
		w.request("POST /whole").sending(jsonType, `[{},{},{},{}]`).passes().remaining(6)
	}},
	{"body_size is that of any body, with or without a length", func(w *world) {
		w.serve(fixed("p", 1000, "1m", "cost = body_size"), everywhere("p"))
		upload := w.request("POST /a").sending("image/png", strings.Repeat("x", 300))
		upload.passes().remaining(700)
		upload.inChunks().passes().remaining(400)
		w.get("/a").passes().remaining(399)
	}},
	{"a query is refused only for the name that a policy reads", func(w *world) {
		w.serve(fixed("p", 100, "1m", `cost = number(query("limit"), 20)`), everywhere("p"))
		w.get("/a?filter=a;b&limit=5").passes().remaining(95)
		w.get("/a?limit=5&q=100%").passes().remaining(90)
		for _, query := range []string{"a=1;limit=5", "limit=5;a=1", "limit=5%", "limit=5&limit=6"} {
			w.get("/a?" + query).gets(http.StatusBadRequest)
		}
	}},
	{"a claim may be of the program's own types", func(w *world) {
		w.serve(policy("p", "fixed_window", 1, `window = "1m"`, `key = claim("org")`,
			tier("paid", `claim("quota") != ""`, `limit = number(claim("quota"), 1)`)), everywhere("p"))
		of := func(org byte) request { return w.get("/a").claiming("org", tenantID{org}) }
		of(1).hasLeft(1)
		of(2).claiming("quota", sql.NullInt64{}).hasLeft(1)
		of(3).claiming("quota", sql.NullInt64{Int64: 2, Valid: true}).hasLeft(2)
		of(4).claiming("quota", new(int64(3))).hasLeft(3)
		w.get("/a").claiming("org", &tenantID{1}).refused()
		w.get("/a").claiming("org", "tenant-1").refused()
	}},
	{"a claim that cannot be read is a logged 500, and no other key", func(w *world) {
		w.serveOnePerKey(`claim("org")`)
		w.get("/a").claiming("org", struct{ ID int }{7}).times(2).gets(http.StatusInternalServerError)
		equal(w, "errors about the claim", w.logged("cannot be read"), 1)
		w.get("/a").hasLeft(1)
	}},
	{"the spellings of an Authorization header are one key", func(w *world) {
		w.serve(fixed("header", 1, "1m", `key = header("Authorization")`), fixed("token", 1, "1m", "key = bearer"),
			route("/header", "header"), route("/token", "token"))
		for _, path := range []string{"/header", "/token"} {
			w.get(path).with("Authorization", "Bearer k1").passes()
			w.get(path).with("Authorization", "bEARER   k1").refused()
			w.get(path).with("Authorization", "Bearer K1").passes()
		}
	}},
	{"fold and replace give an account one key", func(w *world) {
		w.serveOnePerKey(`replace(fold(body("email")), "\\+[^@]*@", "@")`)
		w.login("ann@example.com").passes()
		for _, spelling := range []string{" ANN@example.com", "\uff41nn@example.com", "\u00e1n\u200bn@example.com", "ann+shop@example.com"} {
			w.login(spelling).refused()
		}
		w.login("anne@example.com").passes()
	}},
	{"a translated caller is counted by the IPv4 address inside", func(w *world) {
		w.serveOnePerKey("ip")
		w.get("/a").from("64:ff9b::192.0.2.1").passes()
		w.get("/a").from("64:ff9b::192.0.2.2").passes()
		for _, same := range []string{"192.0.2.1", "2002:c000:201:100::1", "2001:0:4136:e378:8000:63bf:3fff:fdfe"} {
			w.get("/a").from(same).refused()
		}
	}},
	{"a policy has its own ipv6_prefix", func(w *world) {
		w.serve(fixed("site", 2, "1m", "ipv6_prefix = 48"), fixed("line", 1, "1m", "key = [ip, method]", "ipv6_prefix = 64"), everywhere("site", "line"))
		w.get("/a").from("2001:db8:0:1::1").passes()
		w.get("/a").from("2001:db8:0:1::2").refused().by("line")
		w.get("/a").from("2001:db8:0:2::1").passes()
		w.get("/a").from("2001:db8:0:ff00::1").refused().by("site")
	}},
	{"trusted_hops counts proxies from the right, and an unreadable entry is logged", func(w *world) {
		w.serve("trusted_hops = 2", fixed("p", 1, "1m"), everywhere("p"))
		a := w.get("/a")
		a.via("198.51.100.1, 203.0.113.9, 192.0.2.50").passes()
		a.via("198.51.100.2, 203.0.113.9, 192.0.2.51").refused()
		a.via("2001:db8:1:2:3:4:5:6:46532, 192.0.2.50").passes()
		equal(w, "warnings so far", w.logged("no address"), 0)
		a.via("unknown, 192.0.2.50").hasLeft(1)
		equal(w, "warnings", w.logged("no address"), 1)
	}},
	{"with trusted_proxies too, the hops start at a listed peer", func(w *world) {
		w.serve(behindProxies, "trusted_hops = 2", fixed("p", 1, "1m"), everywhere("p"))
		w.get("/a").via("203.0.113.1, 192.0.2.50").passes()
		w.get("/a").via("203.0.113.2, 192.0.2.50").passes()
		w.get("/a").from("127.0.0.7").via("203.0.113.3, 192.0.2.50").passes()
		w.get("/a").from("127.0.0.7").via("203.0.113.4, 192.0.2.50").refused()
	}},
	{"a parameter may stand inside a segment", func(w *world) {
		w.serve(fixed("login", 1, "1m"), fixed("media", 1, "1m", `key = param("n")`), fixed("verb", 1, "1m"),
			route("/login.{format}", "login"), route("/api/v{n}/media", "media"), route(`/jobs/{id}\:cancel`, "verb"))
		w.get("/login.json").passes()
		w.get("/Login.xml").refused()
		w.get("/api/v1/media").hasLeft(1)
		w.get("/api/v2/media").hasLeft(1)
		w.get("/jobs/1:cancel").passes()
		w.get("/jobs/2%3Acancel").refused()
		w.get("/jobs/1").passes().noQuota()
	}},
	{"a reject block computes headers and a body from the refusal", func(w *world) {
		w.serve(
			block("reject", `headers = { X-Docs = "/limits", X-Why = "file", Cache-Control = "" }`,
				`body = jsonencode({ error = { code = refusal.reason, wait = refusal.retry_after, text = "${refusal.limit} for \"${refusal.policy}\"" } })`),
			fixed("p", 1, "1m", block("reject", `headers = { x-why = refusal.policy, Retry-After-Ms = refusal.retry_after * 1000, X-Reset = refusal.reset }`)),
			everywhere("p"))
		reset := strconv.FormatInt(w.clock.Now().Add(time.Minute).Unix(), 10)
		w.get("/a").passes().has("X-Docs")
		w.advance(20 * time.Second)
		w.get("/a").refused().retryAfter(40*time.Second).
			says(`{"error":{"code":"limit_reached","text":"1 for \"p\"","wait":40}}`).has("Content-Type", "application/json").
			has("X-Docs", "/limits").has("X-Why", "p").has("Retry-After-Ms", "40000").has("X-Reset", reset).has("Cache-Control")
	}},
}
