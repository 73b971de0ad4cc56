package accesslog

import (
	"fmt"
	"maps"
	"net/textproto"
	"slices"
	"strings"
)

// usualFields lists, for each value of a request, where JSON logs keep it:
// Caddy's name, Traefik's, nginx's variables, and then plain words.
var usualFields = map[string][]string{
	"start":       {"StartUTC", "StartLocal", "start_time"},
	"time":        {"ts", "msec", "time_iso8601", "time_local", "time", "timestamp", "@timestamp"},
	"ip":          {"request.client_ip", "request.remote_ip", "request.remote_addr", "ClientHost", "ClientAddr", "remote_addr", "client_ip", "remote_ip", "ip"},
	"method":      {"request.method", "RequestMethod", "request_method", "method"},
	"path":        {"request.uri", "RequestPath", "request_uri", "uri", "path", "url"},
	"request":     {"request"},
	"host":        {"request.host", "RequestHost", "http_host", "host"},
	"status":      {"status", "DownstreamStatus", "status_code"},
	"user":        {"user_id", "ClientUsername", "remote_user", "user"},
	"duration":    {"request_time"},
	"duration_ms": {"duration_ms"},
	"duration_ns": {"Duration"},
}

// rivals are values that say the same thing, so that naming one rules out the usual fields of the others.
var rivals = [][]string{{"start", "time"}, {"path", "request"}, {"duration", "duration_ms", "duration_ns"}}

// Fields names the fields of JSON lines that are not the usual ones. The zero value names none.
type Fields struct {
	values map[string]string
	extras map[Extra]string
}

// ParseFields reads pairs such as "ip=client.address", "header.X-Api-Key=key" and "claim.plan=plan".
func ParseFields(pairs []string) (Fields, error) {
	f := Fields{make(map[string]string), make(map[Extra]string)}
	for _, pair := range pairs {
		value, field, _ := strings.Cut(pair, "=")
		value, field = strings.TrimSpace(value), strings.TrimSpace(field)
		kind, name, _ := strings.Cut(value, ".")
		switch {
		case field == "":
			return Fields{}, fmt.Errorf("%q names no field: write VALUE=FIELD, as in ip=client.address", pair)
		case kind == "header" && name != "":
			f.extras[Extra{Name: textproto.CanonicalMIMEHeaderKey(name)}] = field
		case kind == "claim" && name != "":
			f.extras[Extra{Claim: true, Name: name}] = field
		case usualFields[value] != nil:
			f.values[value] = field
		default:
			return Fields{}, fmt.Errorf("%q is not one of %s, header.NAME or claim.NAME",
				value, strings.Join(slices.Sorted(maps.Keys(usualFields)), ", "))
		}
	}
	return f, nil
}

func (f Fields) of(value string) places {
	if field, named := f.values[value]; named {
		return placesOf(field)
	}
	if f.namesRival(value) {
		return nil
	}
	return placesOf(usualFields[value]...)
}

// namesRival reports whether a field is named for the value, or for one that says the same.
func (f Fields) namesRival(value string) bool {
	return slices.ContainsFunc(rivals, func(group []string) bool {
		return slices.Contains(group, value) && slices.ContainsFunc(group, func(rival string) bool { return f.values[rival] != "" })
	})
}

func (f Fields) ofExtra(extra Extra) places {
	if field, named := f.extras[extra]; named {
		return placesOf(field)
	}
	if extra.Claim {
		return nil
	}
	variable := "http_" + strings.ReplaceAll(strings.ToLower(extra.Name), "-", "_")
	usual := places{{"request", "headers", extra.Name}, {"request_" + extra.Name}, {variable}}
	if extra.Name == userAgent {
		usual = append(usual, []string{"user_agent"})
	}
	return usual
}

// places are paths into a JSON object, to be tried in order.
type places [][]string

// placesOf has a dotted name tried as a path, then whole.
func placesOf(fields ...string) (p places) {
	for _, field := range fields {
		p = append(p, strings.Split(field, "."))
		if strings.Contains(field, ".") {
			p = append(p, []string{field})
		}
	}
	return p
}
