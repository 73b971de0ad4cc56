// Package accesslog reads the access logs of web servers, and puts their requests in order of time.
package accesslog

import (
	"bytes"
	"errors"
	"net/http"
	"net/netip"
	"strings"
	"time"
)

// Entry is one logged request.
type Entry struct {
	// Time is when it arrived, in Unix nanoseconds. Duration is 0 if the log has none.
	Time, Duration int64
	// Peer is the zero Addr for a unix socket.
	Peer netip.Addr
	// Target is the path and query, still escaped.
	Method, Target, Host, User string
	// Extras has a text for each of Options.Extras, or is nil if all are empty.
	// A claim that is a list is in JSON.
	Extras []string
	// Status is 0 if the log has none.
	Status int

	line int64
}

// clone returns an entry that shares no memory with those that were read beside it.
func (e *Entry) clone() *Entry {
	c := *e
	c.Method, c.Target, c.Host, c.User = strings.Clone(e.Method), strings.Clone(e.Target), strings.Clone(e.Host), strings.Clone(e.User)
	for i, text := range c.Extras {
		c.Extras[i] = strings.Clone(text)
	}
	return &c
}

// Extra is a value that is kept only if asked for: a header, by its canonical name, or a claim.
type Extra struct {
	Claim bool
	Name  string
}

// Seen says what at least one line had.
type Seen struct {
	User, Host, Status, Duration bool
	// Fraction is a time that is not a whole second.
	Fraction bool
	Extras   map[Extra]bool
}

const forwardedFor, userAgent = "X-Forwarded-For", "User-Agent"

var (
	errNoAddress = errors.New("the client is not an IP address")
	errNoRequest = errors.New("it holds no HTTP request")
	errStatus    = errors.New("the status is not three digits")
)

// parser makes lines into entries, which share no memory with the lines.
type parser struct {
	extras []Extra
	// headerAt finds a header in extras.
	headerAt map[string]int
	json     jsonFormat
	hour     hourCache
	seen     *Seen
	// kept is a block of entries' texts, so that a line costs no allocation of its own.
	kept    strings.Builder
	scratch []byte
	words   [][]byte
}

func newParser(o Options) *parser {
	p := &parser{
		extras: o.Extras, headerAt: make(map[string]int), json: newJSONFormat(o),
		seen: &Seen{Extras: make(map[Extra]bool)},
	}
	for i, extra := range o.Extras {
		if !extra.Claim {
			p.headerAt[extra.Name] = i
		}
	}
	return p
}

// parse reads a line that is not empty, and notes what it had.
func (p *parser) parse(line []byte, e *Entry) error {
	*e = Entry{}
	if err := p.parseAnyFormat(line, e); err != nil {
		return err
	}
	s := p.seen
	s.User, s.Host = s.User || e.User != "", s.Host || e.Host != ""
	s.Status, s.Duration = s.Status || e.Status != 0, s.Duration || e.Duration != 0
	s.Fraction = s.Fraction || e.Time%int64(time.Second) != 0
	for i, text := range e.Extras {
		if text != "" {
			s.Extras[p.extras[i]] = true
		}
	}
	return nil
}

func (p *parser) parseAnyFormat(line []byte, e *Entry) error {
	switch {
	case line[0] == '{':
		return p.parseJSON(line, e)
	case bytes.HasPrefix(line, []byte(ginPrefix)):
		return p.parseGin(line, e)
	case isEnvoy(line):
		return p.parseEnvoy(line, e)
	case isALB(line):
		return p.parseALB(line, e)
	}
	// In the common format a user's name may hold spaces and brackets, but its quotes are escaped.
	if closes := bytes.Index(line, []byte(`] "`)); closes >= 0 {
		return p.parseCombined(line, closes, e)
	}
	if isEchoText(line) {
		return p.parseEchoText(line, e)
	}
	return p.parseHAProxy(line, e)
}

func (p *parser) keep(text []byte) string {
	const blockSize = 32 << 10
	if p.kept.Cap()-p.kept.Len() < len(text) {
		p.kept.Reset()
		p.kept.Grow(max(blockSize, len(text)))
	}
	start := p.kept.Len()
	p.kept.Write(text)
	return p.kept.String()[start:]
}

// optional keeps a text, unless it is what servers write for an absent or hidden
// value. Taken as it stands, that would put all callers in one budget.
func (p *parser) optional(text []byte) string {
	switch string(text) {
	case "", "-", `""`, "REDACTED":
		return ""
	}
	return p.keep(text)
}

func (p *parser) setExtra(e *Entry, i int, text string) {
	if text == "" {
		return
	}
	if e.Extras == nil {
		e.Extras = make([]string, len(p.extras))
	}
	e.Extras[i] = text
}

// setHeader keeps a header's value if the policies read it.
func (p *parser) setHeader(e *Entry, name string, value []byte) {
	if i, wanted := p.headerAt[name]; wanted {
		p.setExtra(e, i, p.optional(value))
	}
}

// setClient also takes a forwarding header logged in place of the address. Its
// last hop is then the peer, and the policy file says how far back to trust it.
func (p *parser) setClient(e *Entry, client []byte) error {
	text := p.keep(client)
	if comma := strings.LastIndexByte(text, ','); comma >= 0 {
		if i, wanted := p.headerAt[forwardedFor]; wanted {
			p.setExtra(e, i, text[:comma])
		}
		text = strings.TrimSpace(text[comma+1:])
	}
	peer, ok := parseAddress(text)
	if !ok && text != "@" && !strings.HasPrefix(text, "unix:") {
		return errNoAddress
	}
	e.Peer = peer
	return nil
}

func parseAddress(text string) (netip.Addr, bool) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return addr, true
	}
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		return withPort.Addr(), true
	}
	addr, err := netip.ParseAddr(strings.Trim(text, "[]"))
	return addr, err == nil
}

// setRequestLine reads `GET /path HTTP/1.1`.
func (p *parser) setRequestLine(e *Entry, line []byte) error {
	method, target, _ := bytes.Cut(line, []byte(" "))
	if space := bytes.LastIndexByte(target, ' '); space >= 0 && bytes.HasPrefix(target[space+1:], []byte("HTTP/")) {
		target = target[:space]
	}
	return p.setRequest(e, method, target)
}

func (p *parser) setRequest(e *Entry, method, target []byte) error {
	if len(method) == 0 || len(target) == 0 {
		return errNoRequest
	}
	for i, c := range method {
		if letter := c | 0x20; (letter < 'a' || letter > 'z') && (i == 0 || (c != '-' && c != '_')) {
			return errNoRequest
		}
	}
	e.Method, e.Target = p.keep(method), p.keep(target)
	if e.Target[0] == '/' || e.Target == "*" || e.Method == http.MethodConnect {
		return nil
	}
	_, rest, absolute := strings.Cut(e.Target, "://")
	if !absolute {
		return errNoRequest
	}
	e.Host, e.Target = rest, "/"
	if end := strings.IndexAny(rest, "/?"); end >= 0 {
		e.Host, e.Target = rest[:end], "/"+strings.TrimPrefix(rest[end:], "/")
	}
	return nil
}

func (e *Entry) setStatus(text []byte) error {
	if len(text) == 1 && (text[0] == '-' || text[0] == '0') {
		return nil
	}
	status, ok := digits(text)
	if !ok || len(text) != 3 {
		return errStatus
	}
	e.Status = status
	return nil
}

func digits(text []byte) (n int, ok bool) {
	for _, c := range text {
		if c-'0' > 9 {
			return 0, false
		}
		n = n*10 + int(c-'0')
	}
	return n, true
}
