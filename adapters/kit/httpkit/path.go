package httpkit

import (
	"net/http"
	"net/url"
	"strings"
)

// Path implements [kit.Request].
func (v *view) Path() (raw, routed string) {
	r := v.request
	raw = r.URL.Path
	if r.URL.RawPath != "" || !startsTarget(raw, r.RequestURI) {
		raw, routed = unusualPath(r)
	}
	if v.routed == nil {
		return raw, routed
	}
	if routed != "" && routed == r.URL.RawPath {
		// A middleware has rewritten Path alone, as RemoveTrailingSlash does before
		// echo 4.16. The router follows RawPath, so only that may earn an exemption.
		raw, routed = routed, raw
	}
	if own := v.routed(); own != "" {
		return raw, own
	}
	return raw, routed
}

// startsTarget reports whether a request's target is the path, with or without a query.
func startsTarget(path, target string) bool {
	rest, found := strings.CutPrefix(target, path)
	return found && (rest == "" || rest[0] == '?')
}

// unusualPath is for a path that has escapes, or is not the one that the client sent.
func unusualPath(r *http.Request) (raw, routed string) {
	u := r.URL
	switch {
	case u.RawPath == "":
		raw = u.EscapedPath()
	case decodesTo(u.RawPath, u.Path):
		raw = u.RawPath
	default:
		// A middleware has rewritten Path alone. Some routers follow that, and some RawPath.
		return u.EscapedPath(), u.RawPath
	}
	sent, _, _ := strings.Cut(r.RequestURI, "?")
	if len(sent) > len(raw) && strings.HasSuffix(sent, raw) {
		return raw, sent // behind StripPrefix, limits on the whole path still hold
	}
	return raw, ""
}

func decodesTo(escaped, path string) bool {
	decoded, err := url.PathUnescape(escaped)
	return err == nil && decoded == path
}
