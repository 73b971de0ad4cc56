package dsl

import (
	"encoding/json"
	"os"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// env reads a variable as the kind of value that its default is. An empty one
// counts as unset, or header("X-Token") == env("TOKEN") would hold for everyone.
func (e *evaluator) env(at hcl.Range, name value, defaults []value) value {
	if !e.isName("env", name) {
		return value{}
	}
	content, isSet := os.LookupEnv(name.text)
	v := value{kind: text, text: content, fromEnv: true, at: at}
	isEmpty := strings.TrimSpace(content) == ""
	switch {
	case !e.spend(at, v.size()):
		return value{}
	case len(defaults) == 0 && isEmpty:
		return e.unavailable(at, "Environment variable not set", "%s is unset or empty. Set it, or give a default, as in env(%[1]q, ...).", name.text)
	case len(defaults) == 0:
		return v
	}
	fallback := defaults[0]
	fallback.fromEnv = true
	switch {
	case fallback.kind == list && isSet:
		return v.asList()
	case isEmpty || fallback.kind == invalid:
		return fallback
	case fallback.kind == object || fallback.kind == request:
		return e.mistake(fallback.at, "Wrong type", "A variable holds a text, a number, true or false, or a list, so it cannot stand in for %s.", fallback.describe())
	case fallback.kind == number && v.as(number).kind != number:
		return e.unavailable(at, "Invalid environment variable", "%s is %q. Set it to a number, as its default is one.", name.text, content)
	case fallback.kind == boolean && v.as(boolean).kind != boolean:
		return e.unavailable(at, "Invalid environment variable", "%s is %q. Set it to true or false.", name.text, content)
	}
	return v.as(fallback.kind)
}

func (e *evaluator) jsonencode(v value) value {
	data, ok := e.plain(v)
	if !ok {
		return value{}
	}
	encoded, err := json.Marshal(data)
	if err != nil {
		return e.mistake(v.at, "Invalid JSON", "%v.", err)
	}
	// Encoding a text that is JSON already doubles its backslashes.
	return e.use(textValue(string(encoded)), v.at)
}

// plain turns a value into what package json encodes.
func (e *evaluator) plain(v value) (data any, ok bool) {
	ok = true
	inner := func(v value) any {
		data, fine := e.plain(v)
		ok = ok && fine
		return data
	}
	switch v.kind {
	case text:
		data = v.text
	case number:
		data = json.Number(v.text)
	case boolean:
		data = v.truth()
	case null:
	case list:
		items := make([]any, len(v.items))
		for i, item := range v.items {
			items[i] = inner(item)
		}
		data = items
	case object:
		members := make(map[string]any, len(v.members))
		for name, member := range v.members {
			members[name] = inner(member)
		}
		data = members
	case invalid:
		ok = false
	default:
		e.mistake(v.at, "Not known at load", "jsonencode runs at load, so it cannot hold %s. To shape each response, use core.OnRejected.", v.describe())
		ok = false
	}
	return data, ok
}
