package proxy

import (
	"net/http"
	"strings"
)

// isGRPC is false for gRPC-Web, which is ordinary HTTP.
func isGRPC(r *http.Request) bool {
	if r.ProtoMajor != 2 {
		return false
	}
	rest, ok := strings.CutPrefix(r.Header.Get("Content-Type"), "application/grpc")
	return ok && (rest == "" || rest[0] == '+' || rest[0] == ';')
}

// grpcUnavailable returns the trailers of a call whose service has gone. Clients
// reconnect on this status, while they take a stream that is reset for a bug.
func grpcUnavailable() http.Header {
	return http.Header{"Grpc-Status": {"14"}, "Grpc-Message": {"The service broke off its answer."}}
}
