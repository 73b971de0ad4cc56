package reply

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/penstock-go/penstock/core/internal/decide"
)

// RPCStatus is an error as gRPC and Connect know it, a google.rpc.Status.
type RPCStatus struct {
	code    rpcCode
	message string
	// retryAfter is 0 if there is no wait to tell of.
	retryAfter time.Duration
	// policies are those that refused.
	policies []string
}

// rpcCode has gRPC's number, and Connect's name and HTTP status.
type rpcCode struct {
	number     int
	name       string
	httpStatus int
}

var (
	canceled          = rpcCode{1, "canceled", StatusClientClosed}
	invalidArgument   = rpcCode{3, "invalid_argument", http.StatusBadRequest}
	deadlineExceeded  = rpcCode{4, "deadline_exceeded", http.StatusGatewayTimeout}
	resourceExhausted = rpcCode{8, "resource_exhausted", http.StatusTooManyRequests}
	unavailable       = rpcCode{14, "unavailable", http.StatusServiceUnavailable}
)

// RPCRefusal is the status for the response that Refuse has made.
func (r *Reply) RPCRefusal(charges []decide.Charge) RPCStatus {
	status := RPCStatus{
		code:     resourceExhausted,
		message:  "This call is over the whole limit, so trying again will not help.",
		policies: decide.Refusing(charges),
	}
	if wait, possible := decide.RetryAfter(charges); possible {
		status.retryAfter = cmp.Or(wait, time.Second) // as in Retry-After, for a wait that is not known
		status.message = fmt.Sprintf("Too many requests. Try again in %d s.", seconds(int64(status.retryAfter)))
	}
	if decide.Culprit(charges).Reason == decide.Overloaded {
		// The caller has used up nothing, and another instance may well have room.
		status.code, status.message = unavailable, "The service is overloaded. Try again soon."
	}
	if text := r.plainText(); text != "" {
		status.message = text
	}
	return status
}

// plainText returns the body if it is a short text, as a config or a hook may have set.
func (r *Reply) plainText() string {
	const longest = 1024 // clients limit the size of a header
	text := strings.TrimSpace(string(r.Body))
	if len(text) > longest || strings.HasPrefix(text, "<") || json.Valid(r.Body) {
		return ""
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// RPCFailure is the status for the response that Fail has made.
func (r *Reply) RPCFailure() RPCStatus {
	var failure problemDetails
	_ = json.Unmarshal(r.Body, &failure) // Fail wrote it
	status := RPCStatus{code: invalidArgument, message: failure.Detail}
	switch r.Status {
	case StatusClientClosed:
		status.code = canceled
	case http.StatusRequestTimeout:
		status.code = deadlineExceeded
	case http.StatusRequestEntityTooLarge, http.StatusTooManyRequests:
		status.code = resourceExhausted
	case http.StatusServiceUnavailable:
		status.code, status.retryAfter = unavailable, time.Second
	}
	return status
}

// detail is an encoded message, with the full name of its type.
type detail struct {
	name    string
	message protobuf
}

// details follows google/rpc/error_details.proto.
func (s RPCStatus) details() (details []detail) {
	if s.retryAfter > 0 {
		delay := protobuf{}.number(1, int64(s.retryAfter/time.Second)).number(2, int64(s.retryAfter%time.Second))
		details = append(details, detail{"google.rpc.RetryInfo", protobuf{}.bytes(1, delay)})
	}
	if len(s.policies) > 0 {
		var failure protobuf
		for _, policy := range s.policies {
			subject, description := "policy:"+policy, "The limit of the policy "+policy+" has been reached."
			failure = failure.bytes(1, protobuf{}.text(1, subject).text(2, description))
		}
		details = append(details, detail{"google.rpc.QuotaFailure", failure})
	}
	return details
}

// proto follows google/rpc/status.proto.
func (s RPCStatus) proto() []byte {
	status := protobuf{}.number(1, int64(s.code.number)).text(2, s.message)
	for _, d := range s.details() {
		status = status.bytes(3, protobuf{}.text(1, "type.googleapis.com/"+d.name).bytes(2, d.message))
	}
	return status
}

// protobuf is a message in the wire format. Its methods append a field, whose number is below 16.
type protobuf []byte

func (p protobuf) number(field byte, value int64) protobuf {
	return binary.AppendUvarint(append(p, field<<3), uint64(value))
}

func (p protobuf) bytes(field byte, value []byte) protobuf {
	const lengthDelimited = 2
	p = binary.AppendUvarint(append(p, field<<3|lengthDelimited), uint64(len(value)))
	return append(p, value...)
}

func (p protobuf) text(field byte, value string) protobuf { return p.bytes(field, []byte(value)) }
