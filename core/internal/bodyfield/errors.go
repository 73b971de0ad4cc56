package bodyfield

import (
	"errors"
	"fmt"
	"net/http"
)

// Error is a request that cannot be read safely. Its text holds nothing that the caller wrote.
type Error struct {
	Status int
	Detail string
}

func (e *Error) Error() string { return e.Detail }

var (
	errEncoded     = &Error{http.StatusUnsupportedMediaType, "The request body must have no Content-Encoding."}
	errContentType = &Error{http.StatusUnsupportedMediaType,
		"The request body must be JSON, application/x-www-form-urlencoded or multipart/form-data, in UTF-8."}
	errJSON      = &Error{http.StatusBadRequest, "The request body is not one well-formed JSON value."}
	errForm      = &Error{http.StatusBadRequest, "The request body is not a well-formed form."}
	errMultipart = &Error{http.StatusBadRequest, "The request body is not a well-formed multipart form."}
)

// TooLarge is the answer to a body of more than limit bytes.
func TooLarge(limit int64) *Error {
	size := fmt.Sprintf("%d bytes", limit)
	if limit%(1<<20) == 0 {
		size += fmt.Sprintf(" (%d MiB)", limit>>20)
	}
	return &Error{http.StatusRequestEntityTooLarge, "The request body is too large: max_body allows " + size + " here."}
}

// ReadError is the answer to a body that could not be read to its end.
func ReadError(err error) *Error {
	if chosen, ok := errors.AsType[*Error](err); ok { // by the adapter, as a driver.BodyError
		return chosen
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return TooLarge(tooLarge.Limit)
	}
	return &Error{http.StatusBadRequest, "The request body could not be read."}
}

// Ambiguous is the answer to a request in which a handler could find another value for a field.
func Ambiguous(name string) *Error {
	return &Error{http.StatusBadRequest, "The field " + name + " must have one plain value, under exactly that name and in its usual place."}
}
