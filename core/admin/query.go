package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"unicode/utf8"
)

// query is the body of a POST. Each endpoint reads the fields that it needs.
type query struct {
	Policy string `json:"policy"`
	// One of Row, Values and LimiterKey names the caller.
	Row        string            `json:"row"`
	Values     map[string]string `json:"values"`
	LimiterKey string            `json:"limiter_key"`
	// Search is the text of a search, or of the one that found Row.
	Search string `json:"search"`

	// Seconds is the length of a block or an override. Its type keeps it from overflowing a Duration.
	Seconds uint32 `json:"seconds"`
	Limit   *int64 `json:"limit"`
	Note    string `json:"note"`
	// Force blocks a caller who is exempt at present.
	Force bool `json:"force"`
}

const (
	longestNote   = 200 // characters
	longestSearch = 16 << 10
)

func readQuery(r *http.Request) (query, error) {
	var q query
	err := decodeOne(r.Body, &q)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return q, failf(http.StatusRequestEntityTooLarge, "the body is over %d bytes", maxRequestBody)
	}
	if err != nil {
		return q, fmt.Errorf(`the body must be JSON such as {"policy": "api", "values": {"user": "ann"}}: %w`, err)
	}
	byRow, byValues, byLimiter := q.Row != "", len(q.Values) > 0, q.LimiterKey != ""
	switch {
	case byRow && (byValues || byLimiter), byValues && byLimiter:
		return q, errors.New(`give only one of "row", "values" and "limiter_key"`)
	case utf8.RuneCountInString(q.Note) > longestNote:
		return q, fmt.Errorf("a note has at most %d characters", longestNote)
	case len(q.Search) > longestSearch:
		return q, fmt.Errorf("a search has at most %d bytes", longestSearch)
	}
	return q, nil
}

func decodeOne(body io.Reader, into any) error {
	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	switch _, err := decoder.Token(); {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		return err
	}
	return errors.New("more follows the object")
}
