package proxy

import (
	"cmp"
	"net/http"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const (
	headerForwarded      = "Forwarded"
	headerForwardedFor   = "X-Forwarded-For"
	headerForwardedHost  = "X-Forwarded-Host"
	headerForwardedProto = "X-Forwarded-Proto"
	headerRealIP         = "X-Real-Ip"
)

// neverForwarded reports whether a header is dropped whoever sent it. A trusted
// proxy vouches for one address header only, and passes a caller's others along.
func neverForwarded(name string) bool {
	switch name {
	case headerForwarded, headerForwardedFor, headerRealIP, "X-Forwarded", "Forwarded-For", "X-Original-Forwarded-For",
		"Client-Ip", "X-Client-Ip", "True-Client-Ip", "X-Cluster-Client-Ip", "X-Originating-Ip", "X-Remote-Ip", "X-Remote-Addr",
		"Proxy-Client-Ip", "Wl-Proxy-Client-Ip", "Cf-Connecting-Ip", "Cf-Connecting-Ipv6", "Cf-Pseudo-Ipv4", "Fastly-Client-Ip",
		"Fly-Client-Ip", "X-Azure-Clientip", "X-Appengine-User-Ip", "X-Appengine-Remote-Addr", "X-Envoy-External-Address",
		"Cloudfront-Viewer-Address",
		"X-Original-Url", "X-Rewrite-Url", // some frameworks route by these instead of the path
		"Proxy", // CGI makes it HTTP_PROXY
		"Http2-Settings",
		headerSettle, headerReset: // an upstream might echo them
		return true
	}
	return false
}

// proxiesOnly reports whether a header is believed only from a trusted proxy.
func proxiesOnly(name string) bool {
	return strings.HasPrefix(name, "X-Forwarded-") || name == "X-Scheme" || name == "X-Url-Scheme" || name == "Front-End-Https"
}

// isHopByHop reports whether a header is about one connection, and so ends at a proxy.
func isHopByHop(name string) bool {
	switch name {
	case "Connection", "Proxy-Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization",
		"Te", "Trailer", "Transfer-Encoding", "Upgrade":
		return true
	}
	return false
}

// outgoingHeader has the caller's headers, and says who called as the limiter judged it.
// Whatever else the request says about that is left out.
func (p *Proxy) outgoingHeader(in *http.Request) http.Header {
	client, trusted := p.engine.Client(in.RemoteAddr, in.Header.Values)
	addressHeader := http.CanonicalHeaderKey(strings.TrimSpace(p.engine.Config().ClientIPHeader))

	out := make(http.Header, len(in.Header)+5)
	out["User-Agent"] = nil // or the transport would send its own
	for name, values := range in.Header {
		forged := neverForwarded(name) || name == addressHeader || (!trusted && proxiesOnly(name))
		if !forged && !isHopByHop(name) && !p.isAlias(name, addressHeader, in.Header) {
			out[name] = values
		}
	}
	if httpguts.HeaderValuesContainsToken(in.Header["Te"], "trailers") {
		out.Set("Te", "trailers") // gRPC servers ask for it
	}
	if wantsWebsocket(in.Header) {
		out["Connection"], out["Upgrade"] = in.Header["Connection"], in.Header["Upgrade"][:1]
	}

	host, proto := in.Host, "http"
	if in.TLS != nil {
		proto = "https"
	}
	if trusted {
		if addressHeader == headerForwarded {
			lines := in.Header[headerForwarded]
			host, proto = cmp.Or(forwardedParam(lines, "host"), host), cmp.Or(forwardedParam(lines, "proto"), proto)
		} else {
			host, proto = cmp.Or(lastEntry(in.Header[headerForwardedHost]), host), cmp.Or(lastEntry(in.Header[headerForwardedProto]), proto)
		}
	}
	// One address alone, so that the upstream finds it whether it reads from the left or the right.
	values := []string{client.String(), host, proto}
	address := values[0:1:1]
	out[headerForwardedFor], out[headerRealIP] = address, address
	out[headerForwardedHost], out[headerForwardedProto] = values[1:2:2], values[2:]
	if addressHeader == headerForwarded {
		out.Set(headerForwarded, forwardedElement(client, host, proto))
	} else if addressHeader != "" {
		out[addressHeader] = address
	}
	return out
}

// lastEntry is what the nearest proxy wrote in a list.
func lastEntry(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	line := lines[len(lines)-1]
	return strings.TrimSpace(line[strings.LastIndexByte(line, ',')+1:])
}

func forwardedParam(lines []string, want string) string {
	for pair := range strings.SplitSeq(lastEntry(lines), ";") {
		if name, value, _ := strings.Cut(strings.TrimSpace(pair), "="); strings.EqualFold(name, want) {
			return strings.Trim(value, `"`)
		}
	}
	return ""
}

func forwardedElement(client netip.Addr, host, proto string) string {
	address := client.String()
	if client.Is6() {
		address = `"[` + address + `]"`
	}
	return "for=" + address + ";host=" + strconv.Quote(host) + ";proto=" + strconv.Quote(proto)
}
