package accesslog

import (
	"errors"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
)

var (
	ten        = time.Date(2027, 1, 2, 10, 0, 0, 0, time.UTC).UnixNano()
	client     = netip.MustParseAddr("192.0.2.1")
	someExtras = []Extra{{Name: "User-Agent"}, {Name: forwardedFor}, {Name: "X-Api-Key"}, {Claim: true, Name: "roles"}}
)

const at = "[02/Jan/2027:10:00:00 +0000]"

func agent(text string) []string { return []string{text, "", "", ""} }

// readable lists lines, each with how its entry differs from a plain GET of /a.
var readable = []struct {
	name, line string
	fields     []string
	differs    func(*Entry)
}{
	{name: "common", line: `192.0.2.1 - - ` + at + ` "GET /a HTTP/1.1" 200 5`},
	{name: "no size", line: `192.0.2.1 - - ` + at + ` "GET /a HTTP/1.1" 200`},
	{name: "HTTP/0.9", line: `192.0.2.1 - - ` + at + ` "GET /a" 200 -`},
	{name: "zone", line: `192.0.2.1 - - [02/Jan/2027:04:30:00 -0530] "GET /a HTTP/2.0" 200 5 "-" "-"`},
	{name: "ISO time", line: `192.0.2.1:4711 - "" [2027-01-02T11:00:00+01:00] "GET /a HTTP/1.1" 200 5`},
	{name: "cut short where nothing is needed", line: `192.0.2.1 - - ` + at + ` "GET /a HTTP/1.1" 200 5 "https://exa`},
	{"nginx", `192.0.2.1 - - ` + at + ` "GET /a HTTP/1.1" 200 5 "-" "a \x22b\x22" "198.51.100.7"`, nil,
		func(e *Entry) { e.Extras = []string{`a "b"`, "198.51.100.7", "", ""} }},
	{"Apache's escapes", `192.0.2.1 - ann [b] lee ` + at + ` "GET /a\"b c\xc3\xa9\\ HTTP/1.1" 401 5`, nil,
		func(e *Entry) { e.User, e.Target, e.Status = "ann [b] lee", `/a"b cé\`, 401 }},
	{"vhost", `shop.example:443 192.0.2.1 - ann ` + at + ` "GET /a HTTP/1.1" 200 5`, nil,
		func(e *Entry) { e.Host, e.User = "shop.example:443", "ann" }},
	{"IPv6", `2001:db8::1 - - ` + at + ` "GET /a HTTP/1.1" 200 5`, nil, func(e *Entry) { e.Peer = netip.MustParseAddr("2001:db8::1") }},
	{"unix socket", `unix: - - ` + at + ` "GET /a HTTP/1.1" 200 5`, nil, func(e *Entry) { e.Peer = netip.Addr{} }},
	{"list of addresses", `198.51.100.7, 192.0.2.1 - - ` + at + ` "GET /a HTTP/1.1" 200 5`, nil,
		func(e *Entry) { e.Extras = []string{"", "198.51.100.7", "", ""} }},
	{"absolute target", `192.0.2.1 - - ` + at + ` "GET http://shop.example?q=/ HTTP/1.1" 200 5`, nil,
		func(e *Entry) { e.Host, e.Target = "shop.example", "/?q=/" }},
	{"Caddy", `{"level":"info","ts":1798884000.25,"request":{"remote_ip":"10.0.0.1","client_ip":"192.0.2.1","method":"GET","host":"h","uri":"/a",` +
		`"headers":{"X-Forwarded-For":["a","b"],"X-Api-Key":["REDACTED"]}},"user_id":"ann","duration":0.25,"status":200}`, nil,
		func(e *Entry) { e.Host, e.User, e.Duration, e.Extras = "h", "ann", 250e6, []string{"", "a, b", "", ""} }},
	{"Traefik", `{"ClientAddr":"10.0.0.1:1","ClientHost":"192.0.2.1","ClientUsername":"-","DownstreamStatus":200,"Duration":1500,"RequestMethod":"GET",` +
		`"RequestPath":"/a","StartUTC":"2027-01-02T10:00:00.000000001Z","request_X-Api-Key":"k","time":"2027-01-02T10:00:09Z"}`, nil,
		func(e *Entry) { e.Time, e.Duration, e.Extras = ten+1, 1500, []string{"", "", "k", ""} }},
	{"nginx JSON", `{"time_iso8601":"2027-01-02T10:00:02+00:00","remote_addr":"192.0.2.1","request":"GET /a HTTP/1.1","status":"200","request_time":"2.004"}`, nil,
		func(e *Entry) { e.Duration = 2004e6 }},
	{name: "a duration of unknown unit", line: `{"time":1798884000000,"ip":"192.0.2.1","method":"GET","path":"/a","status":200.0,"duration":120}`},
	{"Traefik's common format", `192.0.2.1 - - ` + at + ` "GET /a HTTP/1.1" 200 5 "-" "-" 17 "shop@file" "http://10.1.1.1:8080" 2500ms`, nil,
		func(e *Entry) { e.Duration = 2500e6 }},
	{"ingress-nginx", `192.0.2.1 - - [02/Jan/2027:10:00:03 +0000] "GET /a HTTP/1.1" 200 5 "-" "a [b]" 412 3.020 [shop-api-80] [] ` +
		`10.1.1.1:80, 10.1.1.2:80 0, 5 1.000, 2.020 502, 200 5f2c`, nil, func(e *Entry) { e.Duration, e.Extras = 3020e6, agent("a [b]") }},
	{name: "a trailer of some other kind", line: `192.0.2.1 - - ` + at + ` "GET /a HTTP/1.1" 200 5 "-" "-" 1234 rt=0.5`},
	{"gin", `[GIN] 2027/01/02 - 10:01:10 | 200 |     1m10s |       192.0.2.1 | GET      "/a|100% é?q=%20"`, nil,
		func(e *Entry) { e.Duration, e.Target = 70e9, "/a%7C100%25%20%C3%A9?q=%20" }},
	{"gin in colour", "[GIN] 2027/01/02 - 10:00:00 |\x1b[97;42m 200 \x1b[0m|\x1b[90;47m 41.5µs \x1b[0m| 192.0.2.1 |\x1b[97;44m GET     \x1b[0m \"/a\"", nil,
		func(e *Entry) { e.Duration = 41500 }},
	{"echo's Logger", `{"time":"2027-01-02T10:00:01.5Z","remote_ip":"192.0.2.1","host":"h","method":"GET","uri":"/a","user_agent":"b",` +
		`"status":200,"latency":1500000000,"latency_human":"1.5s"}`, nil, func(e *Entry) { e.Host, e.Duration, e.Extras = "h", 1500e6, agent("b") }},
	{"echo's RequestLogger", `2027/01/02 10:00:02 ERROR REQUEST_ERROR method=GET uri="/a?b=c" status=500 latency=2s host=h bytes_in="" ` +
		`user_agent="x remote_ip=10.0.0.1" remote_ip=192.0.2.1 request_id="" error="status=1"`, nil,
		func(e *Entry) {
			e.Host, e.Target, e.Status, e.Duration, e.Extras = "h", "/a?b=c", 500, 2e9, agent("x remote_ip=10.0.0.1")
		}},
	{"echo's RequestLogger as slog text", `time=2027-01-02T10:00:00.250Z level=INFO msg=REQUEST method=GET uri=/a status=200 latency=250ms remote_ip=192.0.2.1`, nil,
		func(e *Entry) { e.Duration = 250e6 }},
	{"echo's RequestLogger as JSON", `{"time":"2027-01-02T10:00:00.25Z","msg":"REQUEST","method":"GET","uri":"/a","status":200,"latency":250000000,"remote_ip":"192.0.2.1"}`, nil,
		func(e *Entry) { e.Duration = 250e6 }},
	{"Envoy", `[2027-01-02T10:00:00.000Z] "GET /a HTTP/2" 200 - 0 5 226 100 "198.51.100.7,192.0.2.1" "b c" "6f1d" "h" "10.1.1.1:80"`, nil,
		func(e *Entry) { e.Host, e.Duration, e.Extras = "h", 226e6, []string{"b c", "198.51.100.7", "", ""} }},
	{"Istio", `[2027-01-02T10:00:00.000Z] "GET /a HTTP/1.1" 200 - via_upstream - "-" 0 5 4 3 "-" "-" "6f1d" "h" "10.1.1.1:80" ` +
		`inbound|80|| 127.0.0.6:4001 10.1.1.1:80 192.0.2.1:4002 - default`, nil, func(e *Entry) { e.Host, e.Duration = "h", 4e6 }},
	{"ALB", `wss 2027-01-02T10:00:30.000000Z app/shop/1f 192.0.2.1:4001 10.1.1.1:80 0.001 0.002 0.000 101 101 7 9 "GET https://h:443/a HTTP/1.1" "b c" ` +
		`AES TLSv1.3 arn:group "Root=1-2" "h" "arn:cert" 0 2027-01-02T10:00:00.000000Z "forward" "-" "-" "10.1.1.1:80" "101" "-" "-"`, nil,
		func(e *Entry) { e.Host, e.Status, e.Duration, e.Extras = "h:443", 101, 30e9, agent("b c") }},
	{"ALB with no target", `http 2027-01-02T10:00:00.500000Z app/shop/1f 2001:db8::1:4001 - 0.500 -1 -1 503 - 7 9 "GET http://h:80/a HTTP/1.1" "-" - - -`, nil,
		func(e *Entry) {
			e.Peer, e.Host, e.Status, e.Duration = netip.MustParseAddr("2001:db8::1"), "h:80", 503, 500e6
		}},
	{"HAProxy", `<134>Jan  2 10:00:01 lb haproxy[71]: 192.0.2.1:4001 [02/Jan/2027:10:00:00.250] web~ api/one 0/0/1/30/+120 200 5 - - ---- 1/1/0/0/0 0/0 ` +
		`{b #22c#22 [d]} "GET /a?q=#22#C3#A9 HTTP/1.1" 0/0/0/0/0 h/TLSv1.3/AES`, nil,
		func(e *Entry) { e.Time, e.Duration, e.Target = ten+250e6, 120e6, `/a?q="é` }},
	{"HAProxy to standard output", `2001:db8::1:4001 [02/Jan/2027:10:00:00.000] web api/<NOSRV> 0/-1/-1/-1/0 -1 0 - - CC-- 1/1/0/0/0 0/0 "GET http://h/a HTTP/2.0"`, nil,
		func(e *Entry) { e.Peer, e.Host, e.Status = netip.MustParseAddr("2001:db8::1"), "h", 0 }},
	{"Caddy's access line for an error", `{"level":"error","logger":"http.log.access.log0","ts":1798884000,` +
		`"request":{"client_ip":"192.0.2.1","method":"GET","uri":"/a"},"status":502}`, nil, func(e *Entry) { e.Status = 502 }},
	{"named fields", `{"at":"2027-01-02 10:00:00","ip":"no","c":{"a":"192.0.2.1"},"http.line":"GET /a HTTP/1.1","took":120,"uid":42,"r":["x","y"]}`,
		[]string{"start=at", "ip=c.a", "request=http.line", "duration_ms=took", "user=uid", "claim.roles=r"},
		func(e *Entry) {
			e.Status, e.Duration, e.User, e.Extras = 0, 120e6, "42", []string{"", "", "", `["x","y"]`}
		}},
}

func TestReadableLines(t *testing.T) {
	for _, c := range readable {
		fields, err := ParseFields(c.fields)
		if err != nil {
			t.Fatal(err)
		}
		want := Entry{Time: ten, Peer: client, Method: "GET", Target: "/a", Status: 200}
		if c.differs != nil {
			c.differs(&want)
		}
		var got Entry
		if err := newParser(Options{Extras: someExtras, Fields: fields}).parse([]byte(c.line), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v\nwant %+v", c.name, got, err, want)
		}
	}
}

var unreadable = map[string]error{
	`192.0.2.1 - - [02/Jan/20`:                                         errFormat,
	`192.0.2.1 - - ` + at + ` "GET /a HT`:                              errCutShort,
	`192.0.2.1 - - ` + at + ` "GET /a HTTP/1.1" 40`:                    errStatus,
	`192.0.2.1 - - ` + at + ` "GET /a HTTP/1.1" 200 5 "-" "Moz`:        errCutShort,
	`192.0.2.1 - - ` + at + ` "-" 408 0`:                               errNoRequest,
	`192.0.2.1 - - ` + at + ` "\x16\x03 /\x01" 400 0`:                  errNoRequest,
	`host.example - - ` + at + ` "GET /a HTTP/1.1" 200 5`:              errNoAddress,
	`192.0.2.1 - - [30/Feb/2027:10:00:00 +0000] "GET /a HTTP/1.1" 200`: errTime,
	`192.0.2.1 - - [02/Jan/9999:10:00:00 +0000] "GET /a HTTP/1.1" 200`: errTime,
	`{"ts":1798884000,"request":{"remote_ip":"192.0`:                   errJSON,
	`{"ts":"NaN"}`:                                                  errTime,
	`{"ts":1798884000,"request_time":-1}`:                           errDuration,
	`{"ts":1798884000,"msg":"server running"}`:                      errNoIPField,
	`{"ts":1798884000,"ip":"192.0.2.1","request":{"method":"GET"}}`: errNoPathField,

	`{"logger":"http.log.error","ts":1798884000,"request":{"client_ip":"192.0.2.1","method":"GET","uri":"/a"},"status":502}`: errCaddyAside,
	`{"logger":"http.handlers.reverse_proxy","ts":1798884000,"request":{"client_ip":"192.0.2.1","method":"GET","uri":"/a"}}`: errCaddyAside,

	`[GIN-debug] GET    /a --> main.a (3 handlers)`:                                                                   errFormat,
	`[GIN] 2027/01/02 - 10:00:00 | 200 | 1ms | 192.0.2.1 | GET "/a`:                                                   errCutShort,
	`[2027-01-02T10:00:00.000Z] "GET /a HTTP/1.1" 200 - 0 5 1 1 "-" "-" "6f1d" "h" "-"`:                               errNoForwardedFor,
	`[2027-01-02T10:00:00.000Z] "- - -" 0 - 0 5 1 - "-" "-" "-" "-" "10.1.1.1:80"`:                                    errNoRequest,
	`h2 2027-01-02T10:00:00.500000Z app/shop/1f 192.0.2.1:4001`:                                                       errCutShort,
	`192.0.2.1:4001 [02/Jan/2027:10:00:00.000] web web/<NOSRV> -1/-1/-1/-1/0 400 0 - - PR-- 1/1/0/0/0 0/0 "<BADREQ>"`: errNoRequest,
}

func TestUnreadableLines(t *testing.T) {
	for line, want := range unreadable {
		if err := newParser(Options{Extras: someExtras}).parse([]byte(line), new(Entry)); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", line, err, want)
		}
	}
}

func TestCombinedLinesDoNotAllocate(t *testing.T) {
	p, line, e := newParser(Options{}), []byte(readable[0].line), new(Entry)
	if n := testing.AllocsPerRun(1000, func() { _ = p.parse(line, e) }); n > 0 {
		t.Errorf("%v allocations a line", n)
	}
}

// FuzzLines checks that every line is accounted for, that what is read makes
// sense, and that no line changes how another is read.
func FuzzLines(f *testing.F) {
	for _, c := range readable {
		f.Add(c.line + "\r\n" + readable[0].line)
	}
	for line := range unreadable {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var entries []*Entry
		o := Options{Extras: someExtras}
		summary, err := Read([]Log{{"log", strings.NewReader("\n\n\n" + text)}}, o, func(some []*Entry) error {
			entries = append(entries, some...)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		alone, lines := make(map[int64][]Entry), int64(0)
		for line := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == '\n' || c == '\r' }) {
			var e Entry
			if line := trimLine([]byte(line)); len(line) > 0 {
				lines++
				if newParser(o).parse(line, &e) == nil {
					alone[e.Time] = append(alone[e.Time], e)
				}
			}
		}
		if got := int64(len(entries)) + summary.Skipped.Count; got != lines {
			t.Fatalf("%d of %d lines are accounted for", got, lines)
		}
		for i, e := range entries {
			if e.Method == "" || e.Target == "" || e.Duration < 0 || e.Time <= 0 || e.Status > 999 || (i > 0 && e.Time < entries[i-1].Time) {
				t.Fatalf("entry %d is %+v", i, e)
			}
			e.line = 0
			if len(alone[e.Time]) == 0 || !reflect.DeepEqual(*e, alone[e.Time][0]) {
				t.Fatalf("got %+v, but alone %+v", *e, alone[e.Time])
			}
			alone[e.Time] = alone[e.Time][1:]
		}
	})
}
