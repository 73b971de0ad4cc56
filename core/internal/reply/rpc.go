package reply

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/penstock-go/penstock/core/internal/request"
)

// Protocol is how a caller expects to be told of an error. To an RPC client, a
// bare HTTP 429 means that the server is unavailable.
type Protocol uint8

// The protocols.
const (
	PlainHTTP Protocol = iota
	GRPC               // and gRPC-Web, whose errors have the same form
	ConnectUnary
	ConnectStream
)

// ProtocolOf returns a request's protocol, and the content type to answer with if that depends on the request.
func ProtocolOf(r request.Source) (protocol Protocol, contentType string) {
	switch r.Method() {
	case http.MethodGet:
		if isConnectQuery(r.Query()) {
			return ConnectUnary, ""
		}
	case http.MethodPost:
		return protocolOfPost(r)
	}
	return PlainHTTP, ""
}

func isConnectQuery(query string) bool {
	if !strings.Contains(query, "connect=v1") {
		return false
	}
	return slices.Contains(strings.Split(query, "&"), "connect=v1")
}

func protocolOfPost(r request.Source) (protocol Protocol, contentType string) {
	if lines := r.Header("Content-Type"); len(lines) > 0 {
		contentType, _, _ = strings.Cut(lines[0], ";")
		contentType = strings.ToLower(strings.TrimSpace(contentType))
	}
	family, codec, _ := strings.Cut(contentType, "+")
	switch family {
	case "application/grpc", "application/grpc-web", "application/grpc-web-text":
		return GRPC, withCodec(family, codec)
	case "application/connect":
		return ConnectStream, withCodec(family, codec)
	}
	if contentType == "application/proto" || len(r.Header("Connect-Protocol-Version")) > 0 {
		return ConnectUnary, ""
	}
	return PlainHTTP, ""
}

// withCodec answers in the request's codec, as clients check for that, if its name is a plain word.
func withCodec(family, codec string) string {
	const plain = "abcdefghijklmnopqrstuvwxyz0123456789-_."
	if codec == "" || strings.Trim(codec, plain) != "" {
		return strings.Clone(family)
	}
	return family + "+" + codec
}

// Translate rewrites a response that turns a request away as an error of an RPC protocol.
func (r *Reply) Translate(status RPCStatus, protocol Protocol, contentType string) {
	switch protocol {
	case GRPC:
		// This is a "trailers-only" response. Clients retry only after one of those.
		r.Status, r.Body = http.StatusOK, nil
		r.set("Content-Type", contentType)
		r.set("Grpc-Status", strconv.Itoa(status.code.number))
		r.set("Grpc-Message", percentEncode(status.message))
		r.set("Grpc-Status-Details-Bin", base64.RawStdEncoding.EncodeToString(status.proto()))
		if pushback := status.pushback(); pushback != "" {
			r.set("Grpc-Retry-Pushback-Ms", pushback)
		}
	case ConnectUnary:
		r.Status, r.Body = status.code.httpStatus, marshal(status.connectError())
		r.set("Content-Type", "application/json")
	case ConnectStream:
		const endOfStream = 2
		end := marshal(map[string]any{"error": status.connectError()})
		r.Status = http.StatusOK
		r.Body = append(binary.BigEndian.AppendUint32([]byte{endOfStream}, uint32(len(end))), end...)
		r.set("Content-Type", contentType)
	}
}

// pushback is gRPC's Retry-After, in milliseconds. -1 tells a client not to retry.
func (s RPCStatus) pushback() string {
	switch {
	case s.retryAfter > 0:
		return strconv.FormatInt(int64((s.retryAfter-1)/time.Millisecond+1), 10)
	case len(s.policies) > 0:
		return "-1"
	}
	return ""
}

// percentEncode escapes a text as grpc-message needs it.
func percentEncode(text string) string {
	var encoded strings.Builder
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '%' {
			fmt.Fprintf(&encoded, "%%%02X", c)
		} else {
			encoded.WriteByte(c)
		}
	}
	return encoded.String()
}

func (s RPCStatus) connectError() any {
	var details []map[string]string
	for _, d := range s.details() {
		details = append(details, map[string]string{"type": d.name, "value": base64.RawStdEncoding.EncodeToString(d.message)})
	}
	return struct {
		Code    string              `json:"code"`
		Message string              `json:"message"`
		Details []map[string]string `json:"details,omitempty"`
	}{s.code.name, s.message, details}
}

func marshal(value any) []byte {
	text, _ := json.Marshal(value) // it has only strings, which always can be
	return text
}
