// Package methodoverride finds the methods that a request asks to be taken for.
//
// An HTML form can send only GET and POST, so many frameworks let a request name
// another method in a header, or in a field called _method. They differ in where
// they look and in which of several values they take, so this package finds all.
package methodoverride

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core/internal/routes"
)

// Headers are those that name a method, in canonical form.
var Headers = [...]string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

// Methods are known ones, in upper case and each once.
type Methods []string

// Add adds the methods that a value names. Some frameworks take one from a list.
func (m *Methods) Add(value string) {
	for name := range strings.SplitSeq(value, ",") {
		method := routes.KnownMethod(strings.TrimSpace(name))
		if method != "" && !slices.Contains(*m, method) {
			*m = append(*m, method)
		}
	}
}

// AddUnknown is for a form that cannot be read. It adds the methods that forms are used for.
func (m *Methods) AddUnknown() {
	for _, method := range [...]string{http.MethodPut, http.MethodPatch, http.MethodDelete} {
		m.Add(method)
	}
}

// AddFromPairs looks in a query, or in a form that is encoded like one.
func (m *Methods) AddFromPairs(pairs string) {
	for pair := range strings.FieldsFuncSeq(pairs, func(r rune) bool { return r == '&' || r == ';' }) {
		name, value, _ := strings.Cut(pair, "=")
		if isField(decode(name)) {
			m.Add(decode(value))
		}
	}
}

func decode(text string) string { return routes.Unescape(strings.ReplaceAll(text, "+", " ")) }

// isField reports whether some framework reads a name as _method. PHP drops the spaces
// before a name and turns a dot into an underscore, and others take a list's first item.
func isField(name string) bool {
	name, _, _ = strings.Cut(strings.TrimLeft(name, " "), "[")
	return strings.EqualFold(name, "_method") || strings.EqualFold(name, ".method")
}

// Form is how a body may hold fields.
type Form uint8

// The forms.
const (
	NoForm Form = iota
	URLEncoded
	Multipart
)

// FormOf tells what a Content-Type stands for, by its start alone, as the most lenient parsers do.
func FormOf(contentType string) Form {
	contentType = strings.TrimSpace(contentType)
	switch {
	case hasPrefixFold(contentType, "application/x-www-form-urlencoded"):
		return URLEncoded
	case hasPrefixFold(contentType, "multipart/"):
		return Multipart
	}
	return NoForm
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

// AddFromBody looks in a form of either kind.
func (m *Methods) AddFromBody(contentType string, body []byte) {
	if FormOf(contentType) != Multipart {
		m.AddFromPairs(string(body))
		return
	}
	// A lenient parser may find the field in a body that is malformed for ours.
	if err := m.addFromParts(contentType, body); err != nil && bytes.Contains(body, []byte("_method")) {
		m.AddUnknown()
	}
}

// longestValue leaves room for any method with spaces around it.
const longestValue = 256

var errLongValue = errors.New("the field is too long to be read")

func (m *Methods) addFromParts(contentType string, body []byte) error {
	_, params, err := mime.ParseMediaType(contentType)
	if err != nil {
		return err
	}
	parts := multipart.NewReader(bytes.NewReader(body), params["boundary"])
	for {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF stands for a body that is cut short
			return nil
		}
		if err != nil {
			return err
		}
		_, disposition, err := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		if err != nil {
			return err
		}
		if !isField(disposition["name"]) {
			continue
		}
		value, err := io.ReadAll(io.LimitReader(part, longestValue))
		if err != nil {
			return err
		}
		if len(value) == longestValue {
			return errLongValue
		}
		m.Add(string(value))
	}
}
