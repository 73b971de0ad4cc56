package proxy

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// settledURL returns the one spelling of a request's target that the limiter
// matches and the upstream receives. It is u itself for nearly every request.
func settledURL(u *url.URL) *url.URL {
	// net/http takes a bare # for part of a value, but most servers end the query there.
	query := strings.ReplaceAll(u.RawQuery, "#", "%23")
	if u.RawPath == "" && u.Opaque == "" && u.Path != "" && !strings.HasPrefix(u.Path, "//") && query == u.RawQuery {
		return u
	}
	raw := u.EscapedPath()
	if u.RawPath != "" && raw != u.RawPath {
		// A byte such as " makes net/url escape the decoded path anew, which turns %2F into a slash.
		parts := strings.Split(u.RawPath, "/")
		for i, part := range parts {
			text, _ := url.PathUnescape(part) // net/http has refused bad escapes
			parts[i] = strings.ReplaceAll((&url.URL{Path: text, RawPath: part}).EscapedPath(), "/", "%2F")
		}
		raw = strings.Join(parts, "/")
	}
	// Many URL parsers take what follows two slashes for a host, and route by the rest.
	raw = "/" + strings.TrimLeft(raw, "/")
	path, _ := url.PathUnescape(raw)
	return &url.URL{Opaque: u.Opaque, Path: path, RawPath: raw, RawQuery: query, ForceQuery: u.ForceQuery}
}

var methodOverrides = [...]string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

// takeMethodOverride removes the headers that name another method, and returns the name of one, or "".
// Such a request is never forwarded, so the limiter must not charge it for that method.
func takeMethodOverride(r *http.Request) (found string) {
	for _, name := range methodOverrides {
		if slices.ContainsFunc(r.Header[name], func(method string) bool { return !strings.EqualFold(method, r.Method) }) {
			delete(r.Header, name)
			found = name
		}
	}
	return found
}

// ambiguity says why an upstream might take a request for another than the one
// that the limiter saw, or returns "".
func ambiguity(r *http.Request) string {
	path := r.URL.Path
	switch {
	case r.Method == http.MethodConnect || r.URL.Opaque != "" || !strings.HasPrefix(path, "/"):
		return "The request's target must be a path."
	case strings.ContainsFunc(path, func(c rune) bool { return c < ' ' || c == 0x7f }):
		// A NUL ends the path in C, and $ matches before a last newline in Python.
		return "The path has a control character."
	case hasDotSegment(path):
		return `The path has a "." or ".." segment.`
	}
	if name := callOf(r).methodOverride; name != "" {
		return "Send the method itself, not " + name + "."
	}
	return ""
}

// hasDotSegment looks at a decoded path. Servers resolve such segments before or
// after they decode, merge slashes or drop ";" parameters, and each order can end at another handler.
func hasDotSegment(path string) bool {
	if !strings.Contains(path, ".") {
		return false
	}
	for segment := range strings.FieldsFuncSeq(path, func(c rune) bool { return c == '/' || c == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); name == "." || name == ".." {
			return true
		}
	}
	return false
}
