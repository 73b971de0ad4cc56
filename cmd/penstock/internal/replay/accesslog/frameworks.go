package accesslog

import (
	"bytes"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const ginPrefix = "[GIN] "

// colours are what gin adds to a line when it writes to a terminal.
var colours = regexp.MustCompile("\x1b\\[[0-9;]*m")

// parseGin reads the lines of gin.Logger:
//
//	[GIN] 2006/01/02 - 15:04:05 | status | latency | client | method "path"
func (p *parser) parseGin(line []byte, e *Entry) error {
	if bytes.IndexByte(line, '\x1b') >= 0 {
		line = colours.ReplaceAll(line, nil)
	}
	columns := bytes.SplitN(line[len(ginPrefix):], []byte("|"), 5)
	if len(columns) < 5 {
		return errCutShort
	}
	for i := range columns {
		columns[i] = bytes.TrimSpace(columns[i])
	}
	stamp, status, latency, client, request := columns[0], columns[1], columns[2], columns[3], columns[4]

	if err := e.setEnd(strings.Replace(string(stamp), " - ", " ", 1), string(latency)); err != nil {
		return err
	}
	if err := p.setClient(e, client); err != nil {
		return err
	}
	method, quoted := cutWord(request)
	target, err := strconv.Unquote(string(quoted))
	if err != nil {
		return errCutShort
	}
	if err := p.setRequest(e, method, escapePath(target)); err != nil {
		return err
	}
	return e.setStatus(status)
}

// escapePath escapes a path that was logged decoded, so that the engine does not decode it twice.
func escapePath(target string) []byte {
	path, _, _ := strings.Cut(target, "?")
	query := target[len(path):]
	return []byte((&url.URL{Path: path}).EscapedPath() + query)
}

// isEchoText recognises the lines of echo's RequestLogger, whose message is REQUEST or REQUEST_ERROR.
func isEchoText(line []byte) bool {
	return bytes.Contains(line, []byte("REQUEST method=")) || bytes.Contains(line, []byte("REQUEST_ERROR method="))
}

// parseEchoText reads those lines as slog writes them by default, and with its TextHandler:
//
//	2006/01/02 15:04:05 INFO REQUEST method=GET uri=/ status=200 latency=1ms …
//	time=2006-01-02T15:04:05.000Z level=INFO msg=REQUEST method=GET uri=/ …
func (p *parser) parseEchoText(line []byte, e *Entry) error {
	values := slogAttributes(string(line))
	stamp, found := values["time"]
	if !found {
		date, rest := cutWord(line)
		clock, _ := cutWord(rest)
		stamp = string(date) + " " + string(clock)
	}
	client, found := values["remote_ip"]
	if !found {
		return errCutShort
	}
	if err := e.setEnd(stamp, values["latency"]); err != nil {
		return err
	}
	if err := p.setClient(e, []byte(client)); err != nil {
		return err
	}
	e.Host = p.optional([]byte(values["host"]))
	p.setHeader(e, userAgent, []byte(values["user_agent"]))
	if err := p.setRequest(e, []byte(values["method"]), []byte(values["uri"])); err != nil {
		return err
	}
	return e.setStatus([]byte(values["status"]))
}

// slogAttributes returns the name=value pairs of a line. A value may be a quoted Go string.
func slogAttributes(line string) map[string]string {
	values := make(map[string]string)
	for {
		before, rest, found := strings.Cut(line, "=")
		if !found {
			return values
		}
		name := before[strings.LastIndexByte(before, ' ')+1:]
		if quoted, err := strconv.QuotedPrefix(rest); err == nil && quoted[0] == '"' {
			values[name], _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
			line = rest[len(quoted):]
		} else {
			values[name], line, _ = strings.Cut(rest, " ")
		}
	}
}

// setEnd takes the time at which the response ended, and a duration such as "1.5ms".
func (e *Entry) setEnd(stamp, duration string) error {
	end, err := parseTime(stamp)
	if err != nil {
		return err
	}
	e.Duration, err = parseDuration(duration, time.Second)
	if err != nil {
		return err
	}
	e.Time = startBefore(end, e.Duration)
	return nil
}
