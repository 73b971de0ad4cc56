package driver

import (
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
