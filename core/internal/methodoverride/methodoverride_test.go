package methodoverride

import (
	"strings"
	"testing"
)

func TestFindsEveryMethodThatAFrameworkMight(t *testing.T) {
	const (
		form      = "application/x-www-form-urlencoded"
		multipart = "multipart/form-data; boundary=b"
		unknown   = "PUT PATCH DELETE"
	)
	part := func(disposition, value string) string {
		return "--b\r\nContent-Disposition: form-data; " + disposition + "\r\n\r\n" + value + "\r\n"
	}
	for _, c := range []struct{ contentType, body, want string }{
		{form, "a=1&_method=delete", "DELETE"},
		{form, "a=1;%5Fmethod=+%50UT", "PUT"},
		{form, "_method=PUT&_method=DELETE&_method=put", "PUT DELETE"},
		{form, "+.method=PUT&_method[]=PATCH", "PUT PATCH"},
		{form, "payment_method=PUT&note=_method%3DPUT&_method=card", ""},
		{multipart, part(`name="a"`, "_method=PUT") + part(`name="_method"`, "DELETE") + "--b--", "DELETE"},
		{multipart, part(`name*=utf-8''%5Fmethod`, "PUT") + "--b--", "PUT"},
		{multipart, part(`name="a"`, "1") + "--b--", ""},
		{multipart, part(`name="a"; name="_method"`, "DELETE") + "--b--", unknown},
		{multipart, part(`name="_method"`, strings.Repeat(" ", 300)+"DELETE") + "--b--", unknown},
		{"multipart/form-data", part(`name="_method"`, "DELETE"), unknown},
		{multipart, "not a form", ""},
	} {
		var methods Methods
		methods.AddFromBody(c.contentType, []byte(c.body))
		if got := strings.Join(methods, " "); got != c.want {
			t.Errorf("%s %q: got %q, want %q", c.contentType, c.body, got, c.want)
		}
	}
}
