package dsl

import (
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
