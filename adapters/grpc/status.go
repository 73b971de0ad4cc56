package grpclimit

import (
	"context"
	"encoding/base64"

	rpcstatus "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/penstock-go/penstock/core/driver"
)

// statusField holds the whole status, with its code, message and details.
const statusField = "Grpc-Status-Details-Bin"

// copyTrailers adds the exchange's fields, apart from those that grpc-go writes itself.
func copyTrailers(to metadata.MD, x *driver.Exchange) {
	for _, line := range x.Headers() {
		to.Delete(line.Name) // an earlier interceptor may have set it
	}
	for _, line := range x.Headers() {
		switch line.Name {
		case statusField, "Grpc-Status", "Grpc-Message", "Content-Type", "Cache-Control":
		default:
			to.Append(line.Name, line.Value)
		}
	}
}

// refusal returns the error for a call that is not admitted. It is read from
// the engine's own answer, so that a call is refused alike here and at a gateway.
func refusal(x *driver.Exchange) error {
	var refused rpcstatus.Status
	for _, line := range x.Headers() {
		if line.Name != statusField {
			continue
		}
		encoded, err := base64.RawStdEncoding.DecodeString(line.Value)
		if err == nil && proto.Unmarshal(encoded, &refused) == nil {
			return status.ErrorProto(&refused)
		}
	}
	return status.Error(codes.Internal, "penstock: the refusal has no status")
}

// httpStatus is what count_status sees of a handler's result. A call that fails
// after its client has left has none, so that leaving cannot take back a reservation.
func httpStatus(ctx context.Context, err error) int {
	if err != nil && ctx.Err() != nil {
		return 0
	}
	result, ok := status.FromError(err)
	if !ok {
		result = status.FromContextError(err) // as the server does
	}
	return driver.StatusOfGRPC(int(result.Code()))
}
