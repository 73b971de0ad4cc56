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
				if lines++; newParser(o).parse(line, &e) == nil {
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
			if e.line = 0; len(alone[e.Time]) == 0 || !reflect.DeepEqual(*e, alone[e.Time][0]) {
				t.Fatalf("got %+v, but alone %+v", *e, alone[e.Time])
			}
			alone[e.Time] = alone[e.Time][1:]
		}
	})
}
