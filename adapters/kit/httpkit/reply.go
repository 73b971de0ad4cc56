package httpkit

import (
	"slices"

	"github.com/penstock-go/penstock/adapters/internal/body"
	"github.com/penstock-go/penstock/core"
)

// Respond writes the engine's response to a request that is Refused or has Failed.
func (x *Exchange[C]) Respond() {
	x.dropBody()
	x.SetHeaders(x.writer.Header())
	x.writer.WriteHeader(x.Status())
	_, _ = x.writer.Write(x.Exchange.Body()) // fails only if the client has left
}

// dropBody is for a body that has not all arrived. Before it answers over HTTP/1, net/http
// would wait for more of it, for as long as the client likes and with the start still in memory.
func (x *Exchange[C]) dropBody() {
	switch read := x.request.Body.(type) {
	case *body.Replay:
		if read.Ended() {
			return
		}
		read.Discard()
		read.StopReading(x.interruptRead)
	case *body.Ahead:
		if read.Discard() {
			return
		}
	default:
		return
	}
	if x.request.ProtoMajor == 1 {
		x.writer.Header().Set("Connection", "close")
	}
}

// Reject sets the headers that a reject handler starts with, and returns the handler's
// argument. It leaves out Content-Type, as frameworks do not replace one that is there.
func (x *Exchange[C]) Reject() *core.Rejection {
	header := x.writer.Header()
	rejection := x.Rejection()
	for name, lines := range rejection.Header {
		if name != "Content-Type" {
			header[name] = slices.Clone(lines)
		}
	}
	return rejection
}
