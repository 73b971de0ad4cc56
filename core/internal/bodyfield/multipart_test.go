package bodyfield

import (
	"bytes"
	"io"
	"mime/multipart"
	"strings"
	"testing"
)

const multipartType = "multipart/form-data; boundary=b"

func field(name, value string) string {
	return `Content-Disposition: form-data; name="` + name + "\"\r\n\r\n" + value
}

func file(name, content string) string {
	return `Content-Disposition: form-data; name="` + name + `"; filename="C:\é, x.png"` + "\r\nContent-Type: image/png\r\n\r\n" + content
}

func multipartOf(parts ...string) string {
	return "--b\r\n" + strings.Join(parts, "\r\n--b\r\n") + "\r\n--b--\r\n"
}

var multipartCases = []struct{ body, want string }{
	{multipartOf(file("photo", "\x00\r\n\r\n--\n"), field("email", "ann"), field("note", "")), "ann"},
	{multipartOf(field("email", "ann"), field("EMAIL[]", "ann")), "ann"},
	{multipartOf("Content-Type: text/plain; charset=utf-8\r\ncontent-disposition:form-data;name=email\r\nContent-Transfer-Encoding: 8bit\r\n\r\nann"), "ann"},
	{multipartOf(field("email", "ann"), "Content-Transfer-Encoding: base64\r\n"+file("photo", "AAAA")), "ann"},
	{"A preamble.\r\n" + strings.TrimSpace(multipartOf(field("email", "a\r\nb"))), "a\r\nb"},
	{"--b--\r\n", ""},
	{strings.TrimSpace(multipartOf(field("email", "ann"))) + "\n", "ann"},
	{multipartOf(file("script", "make --build\r\n--branch --b\r\n"), field("email", "ann")), "ann"},
	{multipartOf("Content-Disposition: form-data; name=page; filename=a.mht\r\nContent-Type: multipart/related\r\n\r\nsaved", field("email", "ann")), "ann"},
	{multipartOf(field("_charset_", "windows-1252"), field("email", "ann")), "ann"},

	{multipartOf(field("email", "ann"), field("Email", "bob")), "400"},
	{multipartOf(field("email", "ann"), field("%65mail", "bob")), "400"},
	{multipartOf(field("email", "ann"), field(`e\mail`, "bob")), "400"},
	{multipartOf(field("email", "ann"), file("email", "bob")), "400"},
	{multipartOf("Content-Transfer-Encoding: quoted-printable\r\n" + field("email", "=61nn")), "400"},
	{multipartOf("Content-Type: text/plain; charset=utf-7\r\n" + field("email", "+AGE-nn")), "400"},
	{multipartOf("Content-Type: multipart/mixed; boundary=c\r\n" + field("x", "")), "400"},
	{multipartOf("Content-Disposition: form-data; name=x\r\n" + field("email", "ann")), "400"},
	{multipartOf("Content-Disposition: form-data; name=x; name*=utf-8''email\r\n\r\nann"), "400"},
	{multipartOf("Content-Disposition: form-data; filename=\"; name=email;\"; name=x\r\n\r\nann"), "400"},
	{multipartOf("Content-Disposition: form-data; name=x;\r\n name=email\r\n\r\nann"), "400"},
	{multipartOf(field("x", "\n--b\n"+field("email", "ann"))), "400"},
	{multipartOf(field("x", "--b\r\n"+field("email", "ann"))), "400"},
	{multipartOf(field("email", "ann")) + multipartOf(field("email", "bob")), "400"},
	{field("email", "bob") + "\r\n" + multipartOf(field("email", "ann")), "400"},
	{"--b\r\n" + field("email", "ann"), "400"},
	{"email=ann", "400"},
	{multipartOf(field("email", "ann--b1")), "400"},
	{multipartOf(file("script", "--b--"), field("email", "ann")), "400"},
	{multipartOf("X: --b\r\n"+field("x", ""), field("email", "ann")), "400"},
	{multipartOf(field("x", "\r\n--b \r\n"+field("email", "bob")), field("email", "ann")), "400"},
	{multipartOf("Content-Type: multipart/mixed; boundary=c\r\n" + file("x", "--c\r\n"+field("email", "bob"))), "400"},

	{multipartOf(field("_charset_", "utf-7"), field("email", "+AGE-nn")), "415"},
	{`{"email": "bob"}` + "\r\n" + multipartOf(field("email", "ann")), "415"},
}

func TestMultipart(t *testing.T) {
	for _, test := range multipartCases {
		if got, _ := read(multipartType, test.body, "", "email"); got != test.want {
			t.Errorf("%q: got %q, want %q", test.body, got, test.want)
		}
	}
	for params, want := range map[string]string{
		`; charset=utf-8; Boundary="b"`: "ann",

		"": "415", "; boundary=b; boundary=c": "415", `; x="boundary=c"; boundary=b`: "415", "; boundary=c; boundary*=utf-8''b": "415",
	} {
		if got, _ := read("multipart/form-data"+params, multipartOf(field("email", "ann")), "", "email"); got != want {
			t.Errorf("%s: got %q, want %q", params, got, want)
		}
	}
}

func TestAFormThatTheStandardLibraryWritesIsRead(t *testing.T) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	photo, _ := form.CreateFormFile("photo", `my "best"; shot.png`)
	_, _ = photo.Write(bytes.Repeat([]byte("\r\n--"), 1000))
	_ = form.WriteField("user[email]", "ann")
	_ = form.Close()
	if got, _ := read(form.FormDataContentType(), body.String(), "", "user.email"); got != "ann" {
		t.Errorf("got %q", got)
	}
}

// FuzzMultipart checks that mime/multipart finds no other account than the limiter did.
func FuzzMultipart(f *testing.F) {
	for _, test := range multipartCases {
		f.Add(test.body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		got, ok := read(multipartType, body, "", "email")
		if !ok {
			return
		}
		form := multipart.NewReader(strings.NewReader(body), "b")
		for {
			p, err := form.NextPart()
			if err != nil {
				return
			}
			if value, _ := io.ReadAll(p); p.FormName() == "email" && string(value) != got {
				t.Errorf("the limiter saw %q, a handler %q", got, value)
			}
		}
	})
}
