package bodyfield

import (
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
	"testing"
)

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
)

// read returns the field's text, or the status of the refusal.
func read(contentType, body, query, name string) (text string, ok bool) {
	fields, err := Parse([]byte(body), strings.Split(contentType, "\n"), "", query)
	var field Field
	if err == nil {
		field, err = fields.Get(name)
	}
	if err != nil {
		return strconv.Itoa(err.Status), false
	}
	return field.Text, true
}

func TestGet(t *testing.T) {
	for _, test := range []struct{ contentType, body, query, name, want string }{
		{jsonType, `{"a": {"email": 1}, "EMAIL": "x\u0040y"}`, "", "email", "x@y"},
		{"Application/Problem+JSON; charset=UTF-8", `{"n": 4.20e1}`, "n=42", "n", "42"},
		{jsonType, `{"id": 12345678901234567890}`, "", "id", "12345678901234567890"},
		{jsonType, `{"user": {"email": "x"}, "user.email": "x"}`, "user[email]=x", "user.email", "x"},
		{jsonType, `{"email": null}`, "", "email", ""},
		{jsonType, ` {"a\"}": [{"b": "]\\"}, -1e3, []],"email" :true} `, "", "email", "true"},
		{jsonType, `7`, "", "email", ""},
		{jsonType, `"email"`, "", "email", ""},
		{"", "", "email=x", "email", "x"},
		{formType, "email=x+y&other=1", "", "email", "x y"},
		{formType, `{"email": "x"}`, "", "email", "x"},

		{jsonType, `{"email": "x", "email": "y"}`, "", "email", "400"},
		{jsonType, `{"email": "x", "email": null}`, "", "email", "400"},
		{jsonType, `{"user": "x", "u\u017fer": "y"}`, "", "user", "400"},
		{jsonType, `{"user": {"email": "x"}, "User": {"email": "y"}}`, "", "user.email", "400"},
		{jsonType, `{"email": ["x", "y"]}`, "", "email", "400"},
		{jsonType, `{"email": {"$ne": ""}}`, "", "email", "400"},
		{jsonType, `{"email": "x"} {"email": "y"}`, "", "email", "400"},
		{jsonType, `{"email": "x"}`, "Email[]=y", "email", "400"},
		{jsonType, `{"email": "x"}`, "a=1;email=y", "email", "400"},
		{jsonType, strings.Repeat("[", 100_000), "", "email", "400"},
		{formType, "email=x&email[0]=y", "", "email", "400"},
		{formType, "email=x&%zz", "", "email", "400"},
		{formType, `{"email": "victim", "x": "&email=decoy&"}`, "", "email", "400"},
		{formType, `{"email": "victim"}&email=decoy`, "", "email", "400"},

		{"", "email=x", "", "email", "415"},
		{"multipart/form-data; boundary=x", "--x--", "", "email", "415"},
		{jsonType + "; charset=utf-7", `{}`, "", "email", "415"},
		{jsonType + "\n" + formType, `{}`, "", "email", "415"},
	} {
		if got, _ := read(test.contentType, test.body, test.query, test.name); got != test.want {
			t.Errorf("%.80q as %q with query %q: got %q, want %q", test.body, test.contentType, test.query, got, test.want)
		}
	}
}

// FuzzHandlerAgrees checks that the usual decoders find no other account than the limiter did.
func FuzzHandlerAgrees(f *testing.F) {
	f.Add(`{"user": {"email": "a"}, "USER": {"Email": "a"}}`, "", true)
	f.Add(`{"user": {"email": "a"}}`, "user.email=a", false)
	f.Add("user.email=a&x=1", "user[email]=a", false)
	f.Fuzz(func(t *testing.T, body, query string, isJSON bool) {
		got, ok := read(map[bool]string{true: jsonType, false: formType}[isJSON], body, query, "user.email")
		if !ok {
			return
		}
		var login struct{ User struct{ Email string } }
		_ = json.NewDecoder(strings.NewReader(body)).Decode(&login) // some handlers go on after an error
		inQuery, _ := url.ParseQuery(query)
		seen := append([]string{login.User.Email}, inQuery["user.email"]...)
		if !isJSON {
			inForm, _ := url.ParseQuery(body)
			seen = append(seen, inForm["user.email"]...)
		}
		for _, value := range seen {
			if value != "" && value != got {
				t.Errorf("the limiter saw %q, a handler %q", got, value)
			}
		}
	})
}
