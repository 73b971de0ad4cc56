package proxy

import (
	"net/http"
	"strconv"
	"strings"
)

// grpcResourceExhausted is gRPC's status code for a limit that has been reached.
const grpcResourceExhausted = "8"

// isGRPC is false for gRPC-Web, which is ordinary HTTP.
func isGRPC(r *http.Request) bool {
	if r.ProtoMajor != 2 {
		return false
	}
	rest, ok := strings.CutPrefix(r.Header.Get("Content-Type"), "application/grpc")
	return ok && (rest == "" || rest[0] == '+' || rest[0] == ';')
}

// refuseInGRPC turns the headers of a 429 into gRPC's own refusal, which has the
// status 200 and no body. Its clients would take a 429 for a server that is down.
func refuseInGRPC(h http.Header) {
	h.Set("Content-Type", "application/grpc")
	h.Del("Content-Length")
	h.Set("Grpc-Status", grpcResourceExhausted)
	h.Set("Grpc-Message", "Too many requests")
	if seconds, err := strconv.ParseInt(h.Get("Retry-After"), 10, 32); err == nil {
		h.Set("Grpc-Retry-Pushback-Ms", strconv.FormatInt(seconds*1000, 10))
	}
}
