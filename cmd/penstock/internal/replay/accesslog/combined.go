package accesslog

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

var (
	errFormat   = errors.New("it is not in a format that replay knows")
	errCutShort = errors.New("it is cut short")
)

// quotedHeaders follow the size: two in the combined format, and a third in nginx's stock configuration.
var quotedHeaders = [...]string{"Referer", userAgent, forwardedFor}

// parseCombined reads
//
//	[host] client ident user [time] "request" status size ["referer" "agent" ["forwarded for"]]
//
// The time's bracket closes at the given index.
func (p *parser) parseCombined(line []byte, closes int, e *Entry) error {
	opens := bytes.LastIndexByte(line[:closes], '[')
	if opens < 0 {
		return errFormat
	}
	var err error
	e.Time, err = p.hour.parse(line[opens+1 : closes])
	if err != nil {
		return err
	}
	if err := p.parseCaller(line[:opens], e); err != nil {
		return err
	}
	request, rest, whole := p.unquote(line[closes+3:])
	if !whole || len(rest) == 0 {
		return errCutShort
	}
	if err := p.setRequestLine(e, request); err != nil {
		return err
	}
	status, rest := cutWord(bytes.TrimLeft(rest, " "))
	if err := e.setStatus(status); err != nil {
		return err
	}
	_, rest = cutWord(rest)
	if len(rest) > 0 && rest[len(rest)-1] != '"' {
		p.parseTrailer(rest, e)
	}
	if len(p.headerAt) == 0 {
		return nil
	}
	return p.parseHeaders(rest, e)
}

func (p *parser) parseCaller(text []byte, e *Entry) error {
	client, rest := cutClient(text)
	ident, user := cutWord(rest)
	if len(ident) > 1 && bytes.ContainsAny(ident, ".:") {
		// Apache's vhost_combined starts with the host.
		if second, rest := cutClient(rest); p.setClient(e, second) == nil {
			_, user = cutWord(rest)
			e.Host, e.User = p.keep(client), p.optional(p.unescape(bytes.TrimSpace(user)))
			return nil
		}
	}
	e.User = p.optional(p.unescape(bytes.TrimSpace(user)))
	return p.setClient(e, client)
}

func (p *parser) parseHeaders(rest []byte, e *Entry) error {
	for _, name := range quotedHeaders {
		if len(rest) == 0 || rest[0] != '"' {
			break
		}
		value, after, whole := p.unquote(rest[1:])
		if i, wanted := p.headerAt[name]; wanted {
			if !whole {
				return fmt.Errorf("%w inside %s, which the policies read", errCutShort, name)
			}
			p.setExtra(e, i, p.optional(value))
		}
		rest = bytes.TrimLeft(after, " ")
	}
	return nil
}

func cutWord(text []byte) (word, rest []byte) {
	for i, c := range text {
		if c == ' ' {
			return text[:i], bytes.TrimLeft(text[i:], " ")
		}
	}
	return text, nil
}

// cutClient is cutWord, but keeps a list such as "a, b" together.
func cutClient(text []byte) (client, rest []byte) {
	word, rest := cutWord(text)
	for len(rest) > 0 && len(word) > 0 && word[len(word)-1] == ',' {
		word, rest = cutWord(rest)
	}
	return bytes.TrimSpace(text[:len(text)-len(rest)]), rest
}

// unquote reads up to the closing quote. The value is valid until the next call.
func (p *parser) unquote(text []byte) (value, rest []byte, whole bool) {
	if end := bytes.IndexByte(text, '"'); end >= 0 && bytes.IndexByte(text[:end], '\\') < 0 {
		return text[:end], text[end+1:], true
	}
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return p.unescape(text[:i]), text[i+1:], true
		}
	}
	return nil, nil, false
}

// unescape undoes nginx's \xHH and Apache's C escapes. The result is valid until the next call.
func (p *parser) unescape(text []byte) []byte {
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	const escapes, meanings = `"\bnrtv`, "\"\\\b\n\r\t\v"
	out := p.scratch[:0]
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\\' && i+1 < len(text) {
			var decoded [1]byte
			if at := strings.IndexByte(escapes, text[i+1]); at >= 0 {
				c, i = meanings[at], i+1
			} else if text[i+1] == 'x' && i+3 < len(text) {
				if _, err := hex.Decode(decoded[:], text[i+2:i+4]); err == nil {
					c, i = decoded[0], i+3
				}
			}
		}
		out = append(out, c)
	}
	p.scratch = out
	return out
}
