package bodyfield

import (
	"bytes"
	"mime"
	"regexp"
	"strings"

	"github.com/penstock-go/penstock/core/internal/routes"
)

// Multipart parsers agree on what browsers and HTTP libraries send, and on little
// else. So this one accepts only that, where mime/multipart would pick one reading
// of a stray boundary or a repeated header. It also copies no file.

// part is one field or file of a multipart form.
type part struct {
	name    string
	content []byte
	isFile  bool
	// isUncertain says that handlers differ on the content, as when only some would decode it.
	isUncertain bool
}

// maxPartHeader bounds the headers of one part, in bytes.
const maxPartHeader = 8 << 10

var (
	// These find each place where a lenient parser might see the parameter, even inside another's quotes.
	boundaryParameter = regexp.MustCompile(`(?i)boundary\s*[=*]`)
	nameParameter     = regexp.MustCompile(`(?i);\s*name\s*[=*]`)

	lineEnd = []byte("\r\n")
)

func standsOnce(parameter *regexp.Regexp, header string) bool {
	found := parameter.FindAllString(header, 2)
	return len(found) == 1 && strings.HasSuffix(found[0], "=")
}

func parseMultipart(body []byte, boundary string) ([]part, *Error) {
	if boundary == "" {
		return nil, errContentType
	}
	delimiter := []byte("--" + boundary)
	preamble, rest, found := bytes.Cut(body, delimiter)
	if !found || hidesPart(preamble) || (len(preamble) > 0 && !bytes.HasSuffix(preamble, lineEnd)) {
		return nil, errMultipart
	}
	parts := []part{} // not nil, as a form without parts is still a body
	for !bytes.HasPrefix(rest, []byte("--")) {
		var text []byte
		text, rest, found = cutPart(rest, delimiter)
		p, ok := parsePart(text)
		if !found || !ok || len(parts) == maxFields {
			return nil, errMultipart
		}
		// Some parsers split wherever the delimiter stands. That does no harm
		// if they can take what follows neither for a field nor for the form's end.
		if stray := bytes.Index(text, delimiter); stray >= 0 {
			inHeader := stray < len(text)-len(p.content)-len(lineEnd)
			if inHeader || namesField(text[stray:]) || bytes.Contains(text[stray:], []byte("--"+boundary+"--")) {
				return nil, errMultipart
			}
			p.isUncertain = true
		}
		if p.name == "_charset_" && !isPlainCharset(string(p.content)) { // it names the charset of the other fields
			return nil, errContentType
		}
		parts = append(parts, p)
	}
	epilogue := rest[len("--"):]
	if hidesPart(epilogue) || bytes.Contains(epilogue, delimiter) || !startsWithLineEnd(epilogue) {
		return nil, errMultipart
	}
	return parts, nil
}

// cutPart cuts at the first delimiter that has a line to itself, or that ends the form.
func cutPart(body, delimiter []byte) (text, rest []byte, found bool) {
	for rest = body; ; {
		_, rest, found = bytes.Cut(rest, delimiter)
		if !found {
			return nil, nil, false
		}
		text = body[:len(body)-len(rest)-len(delimiter)]
		if bytes.HasSuffix(text, lineEnd) && (bytes.HasPrefix(rest, lineEnd) || bytes.HasPrefix(rest, []byte("--"))) {
			return text, rest, true
		}
	}
}

// startsWithLineEnd also takes the bare line feed that an editor or a shell adds, and no text at all.
func startsWithLineEnd(text []byte) bool {
	return len(text) == 0 || text[0] == '\n' || bytes.HasPrefix(text, lineEnd)
}

// hidesPart reports whether a lenient parser could take the text around the parts for one more.
func hidesPart(text []byte) bool {
	return len(text) > maxPartHeader || namesField(text)
}

// namesField reports whether a text has the header that gives a part its name, in any case. It copies nothing.
func namesField(text []byte) bool {
	const header = "content-disposition"
	for i := range len(text) - len(header) + 1 {
		if text[i]|0x20 == header[0] && bytes.EqualFold(text[i:i+len(header)], []byte(header)) {
			return true
		}
	}
	return false
}

// parsePart reads what stands between two delimiters.
func parsePart(text []byte) (p part, ok bool) {
	text, opened := bytes.CutPrefix(text, lineEnd)
	text, closed := bytes.CutSuffix(text, lineEnd)
	header, content, found := bytes.Cut(text, []byte("\r\n\r\n"))
	if !opened || !closed || !found || len(header) > maxPartHeader {
		return part{}, false
	}
	p.content = content
	if name, ok := plainFieldName(string(header)); ok {
		p.name = name
		return p, true
	}
	dispositions, isNested := 0, false
	for line := range strings.SplitSeq(string(header), "\r\n") {
		name, value, isHeader := strings.Cut(line, ":")
		if !isHeader || strings.ContainsAny(line, "\r\n") || strings.ContainsAny(name, " \t") {
			return part{}, false
		}
		value = strings.TrimSpace(value)
		switch strings.ToLower(name) {
		case "content-disposition":
			dispositions++
			if !p.setDisposition(value) {
				return part{}, false
			}
		case "content-type":
			media, params, err := mime.ParseMediaType(value)
			isNested = isNested || strings.HasPrefix(media, "multipart/")
			p.isUncertain = p.isUncertain || isNested || (err != nil && value != "") || !isPlainCharset(params["charset"])
		case "content-transfer-encoding":
			encoding := strings.ToLower(value)
			p.isUncertain = p.isUncertain || (encoding != "7bit" && encoding != "8bit" && encoding != "binary")
		}
	}
	// Some parsers look for further fields in a nested part. A saved web page is one that has none.
	mayHideFields := isNested && (!p.isFile || namesField(content))
	return p, dispositions == 1 && !mayHideFields
}

// plainFieldName reads the header that browsers give a field, which spares most parts the general rules.
func plainFieldName(header string) (name string, ok bool) {
	name, opened := strings.CutPrefix(header, `Content-Disposition: form-data; name="`)
	name, closed := strings.CutSuffix(name, `"`)
	return name, opened && closed && isWord(name)
}

func (p *part) setDisposition(value string) (ok bool) {
	disposition, params, err := mime.ParseMediaType(value)
	p.name = params["name"]
	_, p.isFile = params["filename"]
	return err == nil && disposition == "form-data" && standsOnce(nameParameter, value)
}

func (s *search) inParts(parts []part) {
	if len(parts) == 0 {
		return
	}
	var items itemCount
	bare := bareName(s.name)
	for _, p := range parts {
		// Parsers differ on the escapes in a name, so it is compared without any.
		key := routes.Unescape(strings.ReplaceAll(p.name, `\`, ""))
		if s.counts {
			items.add(key, bare)
		} else if strings.EqualFold(bareName(key), bare) {
			s.add(string(p.content), !p.isFile && s.isUsualSpelling(p.name))
			s.ambiguous = s.ambiguous || p.isUncertain
		}
	}
	s.addItems(items, true)
}
