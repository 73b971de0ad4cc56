package request

import (
	"net/textproto"
	"strings"

	"github.com/penstock-go/penstock/core/internal/routes"
)

// cookieValue finds the cookie that http.Request.Cookie would, without allocating for it and all the others.
// Some frameworks decode and trim the value for the handler, so those spellings come out as one.
func cookieValue(lines []string, name string) string {
	for _, line := range lines {
		for pair := range strings.SplitSeq(line, ";") {
			key, value, _ := strings.Cut(textproto.TrimString(pair), "=")
			if textproto.TrimString(key) != name {
				continue
			}
			if len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"' {
				value = value[1 : len(value)-1]
			}
			if isCookieValue(value) {
				return strings.TrimSpace(routes.Unescape(value))
			}
		}
	}
	return ""
}

func isCookieValue(value string) bool {
	for i := range len(value) {
		if c := value[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			return false
		}
	}
	return true
}
