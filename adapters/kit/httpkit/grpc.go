package httpkit

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/penstock-go/penstock/core/driver"
)

// A gRPC or gRPC-Web call that fails has the HTTP status 200. If that were taken
// for a success, a lockout would never count a failed login.

func isGRPC(response http.Header) bool {
	contentType := response["Content-Type"]
	return len(contentType) > 0 && strings.HasPrefix(contentType[0], "application/grpc")
}

// grpcStatus is the HTTP status for the code in a response's header or trailer, or 0 if it has none yet.
func grpcStatus(response http.Header) int {
	const name = "Grpc-Status"
	code, err := strconv.Atoi(cmp.Or(response.Get(name), strings.Join(response[http.TrailerPrefix+name], "")))
	if err != nil {
		return 0
	}
	return driver.StatusOfGRPC(code)
}
