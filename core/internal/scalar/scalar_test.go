package scalar

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"
)

type (
	secret   string
	tenantID [2]byte
	binaryID struct{ text string }
	failing  struct{}
	endless  struct{}
	embedder struct{ fmt.Stringer }
)

func (secret) String() string                    { return "***" }
func (id tenantID) String() string               { return fmt.Sprintf("%d-%d", id[0], id[1]) }
func (binaryID) Value() (driver.Value, error)    { return []byte{0xff}, nil }
func (id binaryID) MarshalText() ([]byte, error) { return []byte(id.text), nil }
func (failing) MarshalText() ([]byte, error)     { return nil, errors.New("no text") }
func (e endless) Value() (driver.Value, error)   { return e, nil }

func TestRead(t *testing.T) {
	for _, test := range []struct {
		value any
		want  string
	}{
		{nil, ""}, {"a", "a"}, {42.0, "42"}, {uint8(7), "7"}, {true, "true"}, {json.Number("4.20e1"), "42"},
		{new(int64(500)), "500"}, {new(new("a")), "a"}, {(*int64)(nil), ""}, {(*big.Int)(nil), ""}, {new(json.Number("1.0")), "1"},
		{secret("a"), "a"}, {new(secret("a")), "a"},
		{sql.NullInt64{Int64: 9, Valid: true}, "9"}, {sql.NullInt64{Int64: 9}, ""}, {&sql.NullString{String: "a", Valid: true}, "a"},
		{sql.Null[uint16]{V: 3, Valid: true}, "3"},
		{sql.NullTime{Time: time.Unix(0, 0).UTC(), Valid: true}, "1970-01-01T00:00:00Z"},
		{tenantID{1, 2}, "1-2"}, {binaryID{"01H"}, "01H"}, {net.IPv4(192, 0, 2, 1), "192.0.2.1"},
		{*big.NewInt(12), "12"}, {url.URL{Scheme: "urn", Opaque: "a"}, "urn:a"},
		{[]byte("a"), "a"}, {[2]byte{1, 0xab}, "01ab"},
	} {
		if got, err := Read(test.value); got != test.want || err != nil {
			t.Errorf("%#v: got %q and %v, want %q", test.value, got, err, test.want)
		}
	}
}

func TestUnreadableValuesAreErrorsThatNameTheType(t *testing.T) {
	var cycle any
	cycle = &cycle
	for _, value := range []any{
		struct{ ID int }{1}, []string{"a"}, map[string]any{}, make(chan int), func() {}, 1i, failing{}, endless{}, embedder{}, cycle,
	} {
		if got, err := Read(value); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("%T", value)) {
			t.Errorf("%T: got %q and %v", value, got, err)
		}
	}
}
