package diff

import (
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/penstock-go/penstock/core"
)

// attributes has what a block sets, by name. Those of a nested block have its header in front, as in "queue limit".
type attributes map[string]string

// attributesOf walks a part of a core.Config by reflection, so that a new setting cannot be forgotten here.
func attributesOf(part any) attributes {
	a := attributes{}
	a.addFields("", reflect.ValueOf(part))
	return a
}

func (a attributes) addFields(prefix string, block reflect.Value) {
	for field, value := range block.Fields() {
		isLabel := field.Name == "Name" || field.Name == "Pattern"
		// A limit of 0 is a setting like any other; for the other fields, zero means the default.
		if !isLabel && (!value.IsZero() || value.Kind() == reflect.Int64 && field.Name == "Limit") {
			a.add(prefix, attributeName(field.Name), value)
		}
	}
}

func (a attributes) add(prefix, name string, value reflect.Value) {
	switch v := value.Interface().(type) {
	case fmt.Stringer:
		a[prefix+name] = spell(value)
	case core.Algorithm:
		a[prefix+name] = attributeName(reflect.TypeOf(v).Name())
		a.addFields(prefix, reflect.ValueOf(v))
	case []core.Tier:
		var names []string
		for _, tier := range v {
			names = append(names, tier.Name)
			a.addFields(fmt.Sprintf("tier %q ", tier.Name), reflect.ValueOf(tier))
		}
		a["the order of tiers"] = strings.Join(names, ", ")
	default:
		if block := reflect.Indirect(value); block.Kind() == reflect.Struct {
			a[prefix+name] = "a block"
			a.addFields(prefix+name+" ", block)
		} else {
			a[prefix+name] = spell(value)
		}
	}
}

// spell writes a value about as a policy file would.
func spell(value reflect.Value) string {
	switch v := value.Interface().(type) {
	case time.Duration:
		return zeroUnits.ReplaceAllString(v.String(), "$1")
	case core.Advertise:
		return strconv.FormatBool(v == core.AdvertiseAlways)
	case fmt.Stringer:
		return v.String()
	case []byte:
		return strconv.Quote(string(v))
	}
	switch value.Kind() {
	case reflect.String:
		return strconv.Quote(value.String())
	case reflect.Slice:
		items := make([]string, value.Len())
		for i := range items {
			items[i] = spell(value.Index(i))
		}
		return "[" + strings.Join(items, ", ") + "]"
	default:
		return fmt.Sprint(value.Interface())
	}
}

var (
	// zeroUnits matches the end of "1h0m0s" and of "5m0s".
	zeroUnits = regexp.MustCompile(`([hm])(0m)?0s$`)
	// wordStart matches where a word begins in "MaxKeys" and in "ClientIPHeader".
	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z]{2})`)
)

// attributeName turns a Go name into that of the policy language. A field such
// as LimitFrom is the computed form of the attribute without the suffix.
func attributeName(goName string) string {
	goName = strings.TrimSuffix(goName, "From")
	return strings.ToLower(wordStart.ReplaceAllString(goName, "${1}${3}_${2}${4}"))
}
