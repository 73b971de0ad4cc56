package driver

import (
	"net/http"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/core/internal/reply"
)

// AnswerRPC rewrites the response to a Refused or Failed request in the caller's
// own protocol, if r is a call of gRPC, gRPC-Web or Connect. Then it returns
// Failed, as no reject handler may replace that response. Otherwise it returns outcome.
func (x *Exchange) AnswerRPC(r core.Request, outcome Outcome) Outcome {
	protocol, contentType := reply.ProtocolOf(r)
	if protocol == reply.PlainHTTP {
		return outcome
	}
	x.reply.Translate(x.rpcStatus(outcome), protocol, contentType)
	return Failed
}

// AnswerGRPC is AnswerRPC for an adapter whose callers all speak gRPC.
// Afterwards the Headers are the trailers of the call.
func (x *Exchange) AnswerGRPC(outcome Outcome) {
	x.reply.Translate(x.rpcStatus(outcome), reply.GRPC, "application/grpc")
}

func (x *Exchange) rpcStatus(outcome Outcome) reply.RPCStatus {
	if outcome == Refused {
		return x.reply.RPCRefusal(x.charges.Current())
	}
	return x.reply.RPCFailure()
}

// grpcStatuses has the HTTP status of each gRPC code, as google/rpc/code.proto gives them.
var grpcStatuses = map[int]int{
	0:  http.StatusOK,
	1:  reply.StatusClientClosed,  // CANCELLED
	3:  http.StatusBadRequest,     // INVALID_ARGUMENT
	4:  http.StatusGatewayTimeout, // DEADLINE_EXCEEDED
	5:  http.StatusNotFound,
	6:  http.StatusConflict,        // ALREADY_EXISTS
	7:  http.StatusForbidden,       // PERMISSION_DENIED
	8:  http.StatusTooManyRequests, // RESOURCE_EXHAUSTED
	9:  http.StatusBadRequest,      // FAILED_PRECONDITION
	10: http.StatusConflict,        // ABORTED
	11: http.StatusBadRequest,      // OUT_OF_RANGE
	12: http.StatusNotImplemented,
	14: http.StatusServiceUnavailable,
	16: http.StatusUnauthorized, // UNAUTHENTICATED
}

// StatusOfGRPC is the HTTP status that count_status sees for a gRPC code.
func StatusOfGRPC(code int) int {
	if status, known := grpcStatuses[code]; known {
		return status
	}
	return http.StatusInternalServerError
}
