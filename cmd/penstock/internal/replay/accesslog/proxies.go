package accesslog

import (
	"bytes"
	"encoding/hex"
	"errors"
	"time"
)

var errNoForwardedFor = errors.New("it has no client address: Envoy logs only X-Forwarded-For, which use_remote_address makes it set")

// split returns the words of a line. A quoted text is one word, without its quotes.
// The result is valid until the next call.
func (p *parser) split(text []byte) [][]byte {
	p.words = p.words[:0]
	for text = bytes.TrimLeft(text, " "); len(text) > 0; text = bytes.TrimLeft(text, " ") {
		var word []byte
		if text[0] == '"' {
			// These formats do not all escape a quote inside a value, so only one before a space closes it.
			var closed bool
			word, text, closed = bytes.Cut(text[1:], []byte(`" `))
			if !closed {
				word = bytes.TrimSuffix(word, []byte(`"`))
			}
		} else {
			word, text = cutWord(text)
		}
		p.words = append(p.words, word)
	}
	return p.words
}

// isEnvoy recognises a line that starts with a time in brackets, and then the request.
func isEnvoy(line []byte) bool {
	if line[0] != '[' {
		return false
	}
	_, rest := cutWord(line)
	return bytes.HasPrefix(rest, []byte(`"`))
}

// parseEnvoy reads Envoy's default format:
//
//	[start] "request" status flags received sent ms upstream_ms "forwarded for" "agent" "id" "host" "upstream"
//
// Istio's has three more words after the flags, and the peer's address further on.
func (p *parser) parseEnvoy(line []byte, e *Entry) error {
	const (
		envoyWords, istioWords, istioPeer = 13, 20, 19
		// These count from the word for the bytes received.
		duration, forwarded, agent, host = 2, 4, 5, 7
	)
	words := p.split(line)
	if len(words) < envoyWords {
		return errCutShort
	}
	var err error
	e.Time, err = p.hour.parse(bytes.Trim(words[0], "[]"))
	if err != nil {
		return err
	}
	rest := words[4:]
	client := rest[forwarded]
	if _, isEnvoys := digits(rest[0]); !isEnvoys {
		if len(words) < istioWords {
			return errCutShort
		}
		rest = words[7:]
		client = rest[forwarded]
		if string(client) == "-" {
			client = words[istioPeer]
		}
	}
	e.Host = p.optional(rest[host])
	if err := p.setRequestLine(e, words[1]); err != nil {
		return err
	}
	if string(client) == "-" {
		return errNoForwardedFor
	}
	if err := p.setClient(e, client); err != nil {
		return err
	}
	p.setHeader(e, userAgent, rest[agent])
	if string(rest[duration]) != "-" {
		e.Duration, err = parseDuration(string(rest[duration]), time.Millisecond)
		if err != nil {
			return err
		}
	}
	return e.setStatus(words[2])
}

// isALB recognises the type of request with which an Application Load Balancer starts a line.
func isALB(line []byte) bool {
	if line[0] < 'g' {
		return false // nearly every other line starts with an address
	}
	switch kind, _ := cutWord(line); string(kind) {
	case "http", "https", "h2", "grpcs", "ws", "wss":
		return true
	}
	return false
}

// parseALB reads the format of AWS's Application Load Balancer:
//
//	type end balancer client:port target:port seconds seconds seconds status … "request" "agent" … start …
func (p *parser) parseALB(line []byte, e *Entry) error {
	const end, client, firstPhase, status, request, agent, start = 1, 3, 5, 8, 12, 13, 21
	words := p.split(line)
	if len(words) <= agent {
		return errCutShort
	}
	ended, err := p.hour.parse(words[end])
	if err != nil {
		return err
	}
	for _, phase := range words[firstPhase:status] {
		// A phase that was never reached is -1.
		if took, err := parseDuration(string(phase), time.Second); err == nil {
			e.Duration += took
		}
	}
	e.Time = ended - e.Duration
	// The phases leave out the time that a body or a websocket takes. Older logs have no start.
	if len(words) > start {
		if started, err := p.hour.parse(words[start]); err == nil && started < e.Time && ended-started <= int64(longestDuration) {
			e.Time, e.Duration = started, ended-started
		}
	}
	if err := p.setClient(e, withoutPort(words[client])); err != nil {
		return err
	}
	if err := p.setRequestLine(e, words[request]); err != nil {
		return err
	}
	p.setHeader(e, userAgent, words[agent])
	return e.setStatus(words[status])
}

// parseHAProxy reads the format of "option httplog", after any syslog header:
//
//	client:port [start] frontend backend/server ms/ms/ms/ms/total status … "request"
func (p *parser) parseHAProxy(line []byte, e *Entry) error {
	const timers, status = 2, 3
	caller, rest, _ := bytes.Cut(line, []byte(" ["))
	stamp, rest, _ := bytes.Cut(rest, []byte("] "))
	// HAProxy escapes every quote but those around the request.
	rest, request, _ := bytes.Cut(rest, []byte(`"`))
	words := p.split(rest)
	if len(words) <= status || bytes.Count(words[timers], []byte("/")) != 4 {
		return errFormat
	}
	request, _, whole := bytes.Cut(request, []byte(`"`))
	if !whole {
		return errCutShort
	}
	var err error
	e.Time, err = parseLayouts(string(stamp), haproxyLayout)
	if err != nil {
		return err
	}
	e.Duration, err = parseDuration(string(afterLast(words[timers], '/')), time.Millisecond)
	if err != nil {
		return err
	}
	client := afterLast(caller, ' ')
	if !bytes.HasPrefix(client, []byte("unix:")) {
		client = withoutPort(client)
	}
	if err := p.setClient(e, client); err != nil {
		return err
	}
	if err := p.setRequestLine(e, unescapeHAProxy(request)); err != nil {
		return err
	}
	if string(words[status]) == "-1" { // the client left before there was one
		return nil
	}
	return e.setStatus(words[status])
}

// unescapeHAProxy undoes the #HH with which HAProxy writes quotes and bytes that are not ASCII.
func unescapeHAProxy(text []byte) []byte {
	parts := bytes.Split(text, []byte("#"))
	out := bytes.Clone(parts[0])
	for _, part := range parts[1:] {
		if decoded, err := hex.DecodeString(string(part[:min(2, len(part))])); err == nil && len(decoded) == 1 {
			out = append(append(out, decoded...), part[2:]...)
		} else {
			out = append(append(out, '#'), part...)
		}
	}
	return out
}

// withoutPort is for formats that always add a port, also to an IPv6 address with no brackets.
func withoutPort(address []byte) []byte {
	return address[:max(bytes.LastIndexByte(address, ':'), 0)]
}

func afterLast(text []byte, separator byte) []byte {
	return text[bytes.LastIndexByte(text, separator)+1:]
}

// parseTrailer finds the duration in what Traefik and ingress-nginx write after the combined format:
//
//	"referer" "agent" number "router" "server" 25ms
//	"referer" "agent" length seconds [upstream] …
func (p *parser) parseTrailer(text []byte, e *Entry) {
	const traefikWords, nginxSeconds, nginxUpstream = 6, 3, 4
	words := p.split(text)
	switch {
	case len(words) == traefikWords && bytes.HasSuffix(text, []byte("ms")):
		// Traefik stamps a line with the start of the request.
		e.Duration, _ = parseDuration(string(words[traefikWords-1]), time.Millisecond) // 0 if it is another format after all
	case len(words) > nginxUpstream && bytes.HasPrefix(words[nginxUpstream], []byte("[")):
		e.Duration, _ = parseDuration(string(words[nginxSeconds]), time.Second)
		e.Time = startBefore(e.Time, e.Duration)
	}
}
