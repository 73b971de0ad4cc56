// Package scalar gives a claim or a body field its one canonical text, so that
// 42, 42.0 and "42" are the same key.
package scalar

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
)

// Text returns "" for anything but a string, a bool or a number.
func Text(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	case json.Number:
		return decimal(string(v))
	}
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.String:
		return v.String()
	case v.Kind() == reflect.Bool:
		return strconv.FormatBool(v.Bool())
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10)
	case v.CanFloat():
		return Float(v.Float())
	}
	return ""
}

// Float is the shortest text of a number, without an exponent.
func Float(f float64) string {
	if f == 0 {
		return "0" // also for -0
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

// decimal keeps every digit of a whole number, which may be an id too long for a float64.
func decimal(number string) string {
	if !strings.ContainsAny(number, ".eE") && number != "-0" {
		return number
	}
	f, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return number
	}
	return Float(f)
}
