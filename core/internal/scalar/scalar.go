// Package scalar gives a claim or a body field its one canonical text, so that
// 42, 42.0 and "42" are the same key.
package scalar

import (
	"database/sql/driver"
	"encoding"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// maxDepth bounds the pointers and Valuers that are followed, as they may form a cycle.
const maxDepth = 16

var errList = errors.New("a []interface {} is not one text, number or boolean")

// Read returns the text of a value that stands for one string, number or boolean.
// It is "" for nil, a nil pointer and SQL's NULL. The error names the value's type.
func Read(value any) (string, error) {
	switch v := value.(type) {
	case nil:
		return "", nil
	case string:
		return v, nil
	case float64:
		return Float(v), nil
	case []any:
		return "", errList // without the cost of readGuarded, as comparisons often meet one
	}
	return readGuarded(value)
}

// Text is Read for a caller that takes an unreadable value for an absent one.
func Text(value any) string {
	text, _ := Read(value)
	return text
}

// readGuarded turns a panic in one of the value's own methods into an error.
func readGuarded(value any) (text string, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			text, err = "", fmt.Errorf("a method of %T panicked: %v", value, cause)
		}
	}()
	return read(value, maxDepth)
}

func read(value any, depth int) (string, error) {
	v := indirect(value)
	if !v.IsValid() {
		return "", nil
	}
	// A named string or number is its value, whatever methods it has. String may
	// round or redact, which would put different callers in one budget.
	if text, ok := basicText(v); ok {
		return text, nil
	}

	methods := pointerTo(v)
	marshaler, canMarshal := methods.(encoding.TextMarshaler)
	// Value comes first because only it tells NULL from a text.
	if valuer, ok := methods.(driver.Valuer); ok && depth > 0 {
		inner, err := valuer.Value()
		if err != nil {
			return "", fmt.Errorf("the Value method of %T failed: %w", value, err)
		}
		if _, isBinary := inner.([]byte); !isBinary || !canMarshal {
			return read(inner, depth-1)
		}
	}
	if canMarshal {
		text, err := marshaler.MarshalText()
		if err != nil {
			return "", fmt.Errorf("the MarshalText method of %T failed: %w", value, err)
		}
		return string(text), nil
	}
	if stringer, ok := methods.(fmt.Stringer); ok {
		return stringer.String(), nil
	}
	switch {
	case !holdsBytes(v):
		return "", fmt.Errorf("a %T is not one text, number or boolean", value)
	case v.Kind() == reflect.Slice:
		return string(v.Bytes()), nil
	}
	return hex.EncodeToString(reflect.ValueOf(methods).Elem().Bytes()), nil
}

// indirect follows pointers. It returns the zero Value for nil.
func indirect(value any) reflect.Value {
	v := reflect.ValueOf(value)
	for depth := 0; depth < maxDepth && (v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface); depth++ {
		v = v.Elem()
	}
	return v
}

// pointerTo returns a pointer to v or to a copy of it, which has the methods of both kinds of receiver.
func pointerTo(v reflect.Value) any {
	if v.CanAddr() {
		return v.Addr().Interface()
	}
	pointer := reflect.New(v.Type())
	pointer.Elem().Set(v)
	return pointer.Interface()
}

func basicText(v reflect.Value) (text string, ok bool) {
	switch {
	case v.Type() == reflect.TypeFor[json.Number]():
		return Decimal(v.String()), true
	case v.Kind() == reflect.String:
		return v.String(), true
	case v.Kind() == reflect.Bool:
		return strconv.FormatBool(v.Bool()), true
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10), true
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10), true
	case v.CanFloat():
		return Float(v.Float()), true
	}
	return "", false
}

func isSequence(v reflect.Value) bool { return v.Kind() == reflect.Slice || v.Kind() == reflect.Array }

func holdsBytes(v reflect.Value) bool {
	return isSequence(v) && v.Type().Elem().Kind() == reflect.Uint8
}

// List returns the items of a slice or an array, or of a pointer to one. Bytes are one value, not a list.
func List(value any) (items []any, ok bool) {
	if items, ok := value.([]any); ok {
		return items, true
	}
	v := indirect(value)
	if !isSequence(v) || holdsBytes(v) {
		return nil, false
	}
	items = make([]any, v.Len())
	for i := range items {
		items[i] = v.Index(i).Interface()
	}
	return items, true
}

// Member returns what a map with string keys has under a name. ok is false if object is no such map.
func Member(object any, name string) (member any, ok bool) {
	if members, ok := object.(map[string]any); ok {
		return members[name], true
	}
	v := indirect(object)
	if v.Kind() != reflect.Map || v.Type().Key().Kind() != reflect.String {
		return nil, false
	}
	found := v.MapIndex(reflect.ValueOf(name).Convert(v.Type().Key()))
	if !found.IsValid() {
		return nil, true
	}
	return found.Interface(), true
}

// Float is the shortest text of a number, without an exponent.
func Float(f float64) string {
	if f == 0 {
		return "0" // also for -0
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

// Decimal is the canonical text of a JSON number. It keeps every digit of a
// whole number, which may be an id too long for a float64.
func Decimal(number string) string {
	if !strings.ContainsAny(number, ".eE") && number != "-0" {
		return number
	}
	f, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return number
	}
	return Float(f)
}
