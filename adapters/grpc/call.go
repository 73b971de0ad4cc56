package grpclimit

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/penstock-go/penstock/adapters/kit"
)

// call shows an RPC to the engine as an HTTP request. It is a kit.Request.
type call struct {
	kit.Exchange[context.Context]
	method string
	// message is the request of a unary call, or nil.
	message any
}

func (c *call) Method() string { return http.MethodPost }

func (c *call) Query() string { return "" }

func (c *call) Host() string {
	if authority := c.Header("Host"); len(authority) > 0 {
		return authority[0]
	}
	return ""
}

// Path adds the first slash, without which grpc-go before 1.79.3 serves a method too.
func (c *call) Path() (raw, routed string) {
	if !strings.HasPrefix(c.method, "/") {
		return "/" + c.method, ""
	}
	return c.method, ""
}

func (c *call) Peer() (netip.Addr, string) {
	p, ok := peer.FromContext(c.Context)
	if !ok || p.Addr == nil {
		return netip.Addr{}, ""
	}
	if _, isUnix := p.Addr.(*net.UnixAddr); isUnix {
		return netip.Addr{}, ""
	}
	return netip.Addr{}, p.Addr.String()
}

func (c *call) Header(name string) []string {
	switch name {
	case "Content-Type":
		return []string{"application/json"} // which is how Body shows the message
	case "Connect-Protocol-Version":
		return nil // a translating proxy may pass it on, but the answer is gRPC's all the same
	case "Host":
		name = ":authority"
	}
	return metadata.ValueFromIncomingContext(c.Context, strings.ToLower(name))
}

// Body is the message of a unary call as JSON, with the names that its .proto file has.
func (c *call) Body(limit int64) ([]byte, error) {
	message, ok := c.message.(proto.Message)
	if !ok {
		return nil, nil
	}
	if int64(proto.Size(message)) > limit {
		return nil, &http.MaxBytesError{Limit: limit}
	}
	return protojson.MarshalOptions{UseProtoNames: true}.Marshal(message)
}

func (c *call) Watch() (ctx context.Context, stop func()) { return c.Context, func() {} }
