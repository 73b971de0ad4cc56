// Package bodyfield reads one field of a body or of a query, and refuses any
// request in which a handler could find another value for it.
//
// Handlers differ: one takes the first of two values and another the last, one
// ignores the case of a name, and one decodes JSON whatever the Content-Type says.
// So a search gathers every value that some handler might take, and they must agree.
package bodyfield

import (
	"bytes"
	"mime"
	"strconv"
	"strings"
)

const byteOrderMark = "\ufeff"

// Fields is a body and the query beside it.
type Fields struct {
	// A body may be both JSON and a form. JSON is checked by each search, in the same pass.
	json  []byte
	form  string
	parts []part
	query string

	// answers spare a large body a second scan when several policies read one field.
	answers []answer
}

type answer struct {
	question
	field Field
	err   *Error
}

// largeBody is the size from which scanning again costs much more than remembering.
const largeBody = 2048

// Field is a field's canonical text, "" if it is absent.
type Field struct {
	Text string
	// Misplaced says that some handlers would not find it: it stands only under
	// another spelling, or in the query beside a body that lacks it.
	Misplaced bool
}

// Parse works out how a body is to be read. contentType has each line of that header.
func Parse(body []byte, contentType []string, contentEncoding, rawQuery string) (Fields, *Error) {
	fields := Fields{query: rawQuery}
	switch {
	case len(body) == 0:
		return fields, nil
	case contentEncoding != "" && !strings.EqualFold(contentEncoding, "identity"):
		return Fields{}, errEncoded
	case len(contentType) != 1:
		return Fields{}, errContentType
	}
	text := bytes.TrimPrefix(body, []byte(byteOrderMark))
	var err *Error
	switch media, boundary := mediaType(contentType[0]); {
	case media == "application/json", media == "text/plain" && opensJSON(text):
		fields.json = text
	case media == "application/x-www-form-urlencoded":
		fields.form = string(body)
		// Many handlers decode JSON whatever the type says, so such a form is read both ways.
		if passesForJSON(text) {
			fields.json = text
		} else if !isWellFormed(fields.form) {
			err = errForm
		}
	case media == "multipart/form-data" && !passesForJSON(text):
		fields.parts, err = parseMultipart(body, boundary)
	default:
		err = errContentType
	}
	return fields, err
}

// mediaType returns "application/json" for every type of JSON, and "" for a header that cannot be trusted.
func mediaType(header string) (media, boundary string) {
	switch header { // ParseMediaType allocates, so the usual spellings come first
	case "application/json", "application/json; charset=utf-8", "application/json;charset=UTF-8":
		return "application/json", ""
	case "application/x-www-form-urlencoded":
		return header, ""
	}
	if boundary, ok := strings.CutPrefix(header, "multipart/form-data; boundary="); ok && isWord(boundary) {
		return "multipart/form-data", boundary
	}
	media, params, err := mime.ParseMediaType(header)
	switch {
	case err != nil || !isPlainCharset(params["charset"]):
		return "", ""
	case media == "text/json", strings.HasPrefix(media, "application/") && strings.HasSuffix(media, "+json"):
		return "application/json", ""
	case media == "multipart/form-data" && (!standsOnce(boundaryParameter, header) || strings.ContainsAny(header, `\,`)):
		return "", ""
	}
	return media, params["boundary"]
}

// isWord reports whether a text has only characters that no parser of a header gives a meaning to.
func isWord(text string) bool {
	for i := range len(text) {
		c := text[i]
		if (c|0x20)-'a' > 'z'-'a' && c-'0' > 9 && c != '-' && c != '_' && c != '.' {
			return false
		}
	}
	return text != ""
}

// isPlainCharset reports whether a charset spells ASCII as ASCII, and in no other way.
func isPlainCharset(name string) bool {
	switch strings.ToLower(name) {
	case "", "utf-8", "utf8", "ascii", "us-ascii", "iso-8859-1", "latin1", "windows-1252": // browsers send the last for Latin-1
		return true
	}
	return false
}

// Get returns the field of that name.
func (f *Fields) Get(name string) (Field, *Error) { return f.ask(question{name: name}) }

// Length returns the number of items in a field, in decimal. The name "" is the whole of a JSON body.
func (f *Fields) Length(name string) (Field, *Error) {
	return f.ask(question{name: name, counts: true})
}

func (f *Fields) ask(q question) (Field, *Error) {
	for _, known := range f.answers {
		if known.question == q {
			return known.field, known.err
		}
	}
	field, err := f.find(q)
	if len(f.json)+len(f.form) >= largeBody {
		f.answers = append(f.answers, answer{q, field, err})
	}
	return field, err
}

func (f *Fields) find(q question) (Field, *Error) {
	s := search{question: q}
	if f.json != nil && !s.inJSON(f.json, f.form == "") {
		return Field{}, errJSON
	}
	if q.name == "" {
		// A form has no fields without a name, and can be counted only as the JSON that it also is.
		return Field{Text: s.text}, nil
	}
	s.inForm(f.form, true)
	s.inParts(f.parts)
	s.inQuery(f.query, f.json == nil && f.form == "" && f.parts == nil)
	return s.result()
}

// InQuery is Get for a query alone.
func InQuery(rawQuery, name string) (Field, *Error) {
	s := search{question: question{name: name}, isLiteral: true}
	s.inQuery(rawQuery, true)
	return s.result()
}

// LengthInQuery is Length for a query alone.
func LengthInQuery(rawQuery, name string) (Field, *Error) {
	s := search{question: question{name: name, counts: true}}
	s.inQuery(rawQuery, true)
	return s.result()
}

// question is what a policy wants to know of a field.
type question struct {
	name string
	// counts asks for the number of its items, in place of its text.
	counts bool
}

// search gathers every answer that some handler might give to a question.
type search struct {
	question
	// isLiteral says that the name is no path, so that user[email] is not the usual spelling of user.email.
	isLiteral bool

	text            string
	seen, ambiguous bool
	// inPlace says that one of the answers stands where every handler looks.
	inPlace bool
}

func (s *search) add(text string, inPlace bool) {
	s.ambiguous = s.ambiguous || (s.seen && text != s.text)
	s.inPlace = s.inPlace || inPlace
	s.text, s.seen = text, true
}

func (s *search) addCount(count int, inPlace bool) { s.add(strconv.Itoa(count), inPlace) }

func (s *search) result() (Field, *Error) {
	if s.ambiguous {
		return Field{}, Ambiguous(s.name)
	}
	return Field{Text: s.text, Misplaced: s.text != "" && !s.inPlace}, nil
}
