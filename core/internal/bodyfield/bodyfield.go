// Package bodyfield reads one field of a JSON or form body or of a query, and refuses any
// request in which a handler could find another value for it.
package bodyfield

import (
	"bytes"
	"encoding/json"
	"errors"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core/internal/routes"
)

// Error is a request that cannot be read safely. Its text holds nothing that the caller wrote.
type Error struct {
	Status int
	Detail string
}

func (e *Error) Error() string { return e.Detail }

// ErrTooLarge is a body past the limit.
var ErrTooLarge = &Error{http.StatusRequestEntityTooLarge, "The request body is too large."}

// ReadError is the answer to a body that could not be read to its end.
func ReadError(err error) *Error {
	if errors.As(err, new(*http.MaxBytesError)) {
		return ErrTooLarge
	}
	return &Error{http.StatusBadRequest, "The request body could not be read."}
}

var (
	errEncoded     = &Error{http.StatusUnsupportedMediaType, "The request body must have no Content-Encoding."}
	errContentType = &Error{http.StatusUnsupportedMediaType,
		"The request body must be application/json or application/x-www-form-urlencoded, in UTF-8."}
	errJSON  = &Error{http.StatusBadRequest, "The request body is not one well-formed JSON value."}
	errForm  = &Error{http.StatusBadRequest, "The request body is not a well-formed form."}
	errQuery = &Error{http.StatusBadRequest, "The query is not well-formed."}
)

// Fields is a body and the query beside it.
type Fields struct {
	json        []byte
	form, query url.Values
}

// Parse checks that a body is well-formed. contentType has each line of that header.
func Parse(body []byte, contentType []string, contentEncoding, rawQuery string) (Fields, *Error) {
	var fields Fields
	var err error
	if rawQuery != "" {
		if fields.query, err = url.ParseQuery(rawQuery); err != nil {
			return Fields{}, errQuery
		}
	}
	if len(body) == 0 {
		return fields, nil
	}
	if contentEncoding != "" && !strings.EqualFold(contentEncoding, "identity") {
		return Fields{}, errEncoded
	}
	isJSON, ok := mediaType(contentType)
	if !ok {
		return Fields{}, errContentType
	}
	// Many handlers decode JSON whatever the type says, so a form that could
	// pass for JSON has to be read both ways.
	start := bytes.TrimLeft(body, " \t\r\n")
	if isJSON || bytes.HasPrefix(start, []byte("{")) {
		if !json.Valid(body) {
			return Fields{}, errJSON
		}
		fields.json = body
	}
	if !isJSON {
		if fields.form, err = url.ParseQuery(string(body)); err != nil {
			return Fields{}, errForm
		}
	}
	return fields, nil
}

func mediaType(lines []string) (isJSON, ok bool) {
	if len(lines) != 1 {
		return false, false
	}
	if lines[0] == "application/json" { // ParseMediaType allocates
		return true, true
	}
	media, params, err := mime.ParseMediaType(lines[0])
	switch strings.ToLower(params["charset"]) {
	case "", "utf-8", "utf8", "us-ascii", "iso-8859-1":
	default:
		return false, false
	}
	isJSON = media == "application/json" || (strings.HasPrefix(media, "application/") && strings.HasSuffix(media, "+json"))
	return isJSON, err == nil && (isJSON || media == "application/x-www-form-urlencoded")
}

// Field is a field's canonical text, "" if it is absent.
type Field struct {
	Text string
	// Astray says that some handlers would not find it: it stands only under
	// another spelling, or in the query beside a body that lacks it.
	Astray bool
}

// Get returns the field of that name.
func (f *Fields) Get(name string) (Field, *Error) {
	var found finding
	if f.json != nil {
		found.inJSON(&cursor{text: f.json}, name, f.form == nil)
	}
	found.inForm(f.form, name, true)
	found.inForm(f.query, name, f.json == nil && f.form == nil)
	return found.result(name)
}

// InQuery is Get for a query alone. Pairs that are malformed count as they stand,
// as some frameworks pass them on and others drop them.
func InQuery(rawQuery, name string) (Field, *Error) {
	var found finding
	decode := func(text string) string { return routes.Unescape(strings.ReplaceAll(text, "+", " ")) }
	bare := bareName(name)
	for pair := range strings.SplitSeq(rawQuery, "&") {
		key, value, _ := strings.Cut(pair, "=")
		if key = decode(key); strings.EqualFold(bareName(key), bare) {
			found.add(decode(value), key == name)
		}
	}
	return found.result(name)
}

// finding gathers every value that some handler might take for the field.
type finding struct {
	text            string
	seen, ambiguous bool
	// inPlace says that one of them is where every handler looks.
	inPlace bool
}

func (f *finding) add(text string, inPlace bool) {
	f.ambiguous = f.ambiguous || (f.seen && text != f.text)
	f.text, f.seen, f.inPlace = text, true, f.inPlace || inPlace
}

func (f *finding) result(name string) (Field, *Error) {
	if f.ambiguous {
		return Field{}, Ambiguous(name)
	}
	return Field{f.text, f.text != "" && !f.inPlace}, nil
}

// Ambiguous is the answer to a request in which a handler could find another value for a field.
func Ambiguous(name string) *Error {
	return &Error{http.StatusBadRequest, "The field " + name + " must have one plain value, under exactly that name and in its usual place."}
}

func (f *finding) inForm(form url.Values, name string, isPlace bool) {
	for key, values := range form {
		if strings.EqualFold(bareName(key), bareName(name)) {
			spelt := key == name || strings.ReplaceAll(strings.ReplaceAll(key, "[", "."), "]", "") == name
			for _, value := range values {
				f.add(value, isPlace && spelt)
			}
		}
	}
}

// bareName drops the brackets, dots and indexes with which binders spell one
// field in many ways: user.email, user[email], user[email][], user[0][email].
func bareName(name string) string {
	isMark := func(r rune) bool { return r == '[' || r == ']' || r == '.' }
	if !strings.ContainsFunc(name, isMark) {
		return name
	}
	parts := strings.FieldsFunc(name, isMark)
	if len(parts) > 1 {
		parts = slices.DeleteFunc(parts, func(part string) bool { return strings.Trim(part, "0123456789") == "" })
	}
	return strings.Join(parts, "")
}
