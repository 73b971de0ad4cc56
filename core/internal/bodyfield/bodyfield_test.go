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
		{formType, `{"email": "x", "note": "100%;"}`, "", "email", "x"},
		{formType, "[email]=x", "", "email", "x"},
		{"text/plain;charset=UTF-8", `{"email": "x"}`, "", "email", "x"},
		{"text/plain", "\ufeff" + `{"email": "x"}`, "", "email", "x"},
		{jsonType, "\ufeff" + `{"email": "x"}`, "filter=a;b&off=5%", "email", "x"},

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
		{formType, "\ufeffemail=x&email=y", "", "email", "400"},
		{formType, "\ufeff" + `{"email": "victim", "x": "&email=decoy&"}`, "", "email", "400"},
		{formType, `[{"email": "victim"}]&email=decoy`, "", "email", "400"},
		{"text/plain", `{"email": "x"}&email=y`, "", "email", "400"},
		{jsonType, "\ufeff", "", "email", "400"},
		{formType, "email=x&%zz", "", "email", "400"},
		{formType, `{"email": "victim", "x": "&email=decoy&"}`, "", "email", "400"},
		{formType, `{"email": "victim"}&email=decoy`, "", "email", "400"},

		{"", "email=x", "", "email", "415"},
		{"text/plain", "email=x", "", "email", "415"},
		{jsonType + "; charset=utf-7", `{}`, "", "email", "415"},
		{jsonType + "\n" + formType, `{}`, "", "email", "415"},
	} {
		if got, _ := read(test.contentType, test.body, test.query, test.name); got != test.want {
			t.Errorf("%.80q as %q with query %q: got %q, want %q", test.body, test.contentType, test.query, got, test.want)
		}
	}
}

func TestInQuery(t *testing.T) {
	for query, want := range map[string]string{
		"filter=a;b&k=5": "5", "k=5&x=%zz": "5", "k=a%3Bb": "a;b", "x=k;y": "",
		"x=1;k=2": "400", "k=1;k=2": "400", "k=1;x": "400", "k=%zz": "400", "k=1&x=1;K=2": "400",
	} {
		field, err := InQuery(query, "k")
		if err != nil {
			field.Text = strconv.Itoa(err.Status)
		}
		if field.Text != want {
			t.Errorf("%s: got %q, want %q", query, field.Text, want)
		}
	}
}

func TestLength(t *testing.T) {
	for _, test := range []struct{ contentType, body, query, name, want string }{
		{jsonType, `{"items": [1, [2, 3], {"a": ","}]}`, "", "items", "3"},
		{jsonType, `{"a": {"items": {"x": 1, "y": 2}}}`, "", "a.items", "2"},
		{jsonType, `{"items": "é\n"}`, "", "items", "2"},
		{jsonType, `{"items": null}`, "", "items", "0"},
		{jsonType, `{"items": 7}`, "", "items", "1"},
		{jsonType, `{}`, "", "items", ""},
		{jsonType, ` [{}, {}] `, "=1", "", "2"},
		{formType, `[{}, {}]`, "", "", "2"},
		{jsonType, `{"jsonrpc": "2.0", "method": "sum", "id": 1}`, "", "", "1"},
		{formType, "items=a&items[]=b&Items[7]=c&itemsize=1", "", "items", "3"},
		{formType, "items[0][id]=a&items[0][size]=1&items[1][id]=b&x[items]=1", "", "items", "2"},
		{multipartType, multipartOf(field("items", "a"), file("items", "b")), "", "items", "2"},
		{"", "", "items=a&items=b", "items", "2"},

		{jsonType, `{"items": [1], "Items": [1, 2]}`, "", "items", "400"},
		{jsonType, `{"items": [1,]}`, "", "items", "400"},
		{jsonType, `[1] [1, 2]`, "", "", "400"},
		{formType, "[1, 2, 3]&x", "", "", "400"},
		{formType, "items=a", "items=b", "items", "400"},
	} {
		fields, err := Parse([]byte(test.body), []string{test.contentType}, "", test.query)
		var got Field
		if err == nil {
			got, err = fields.Length(test.name)
		}
		if err != nil {
			got.Text = strconv.Itoa(err.Status)
		}
		if got != (Field{Text: test.want}) {
			t.Errorf("%q with query %q: got %+v, want %q", test.body, test.query, got, test.want)
		}
	}
}

func TestALargeBodyAnswersEachQuestionForItself(t *testing.T) {
	fields, _ := Parse([]byte(`{"a": "xyz", "b": "`+strings.Repeat("b", largeBody)+`"}`), []string{jsonType}, "", "")
	for range 2 {
		text, _ := fields.Get("a")
		length, _ := fields.Length("a")
		if other, _ := fields.Length("b"); text.Text != "xyz" || length.Text != "3" || other.Text != strconv.Itoa(largeBody) {
			t.Errorf("got %v, %v and %v", text, length, other)
		}
	}
}

func TestQueryIsAmbiguousOnlyForTheNameThatIsRead(t *testing.T) {
	for query, want := range map[string]string{
		"f=a;b&n=5": "5", "n=5&f=%zz": "5", "n=5&f=a#b": "5", "f=a#n=5": "", "n=%23": "#", "f=;&g=%": "",
		"n=5#x": "400", "f=#&n=5": "400", "n=5&f=#&n=6": "400", "f=a;n=5": "400", "n=5;": "400", "n=%5": "400",
		"n=5" + strings.Repeat("&", maxFields): "400",
	} {
		field, err := InQuery(query, "n")
		got := field.Text
		if err != nil {
			got = strconv.Itoa(err.Status)
		}
		if got != want {
			t.Errorf("%.40s: got %q, want %q", query, got, want)
		}
	}
}

// FuzzJSON holds the scanner to encoding/json, on whether a text is well-formed and on the length of an array.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{
		`{"a": [{"a": {"b": -1.5e+3}}, true, null], "": "\u00e9\/"}`, `[01]`, `[1.]`, `[-]`, `[1e]`, `{"a":1,}`, `"\u12g4"`, "[\"\x1f\"]", "1\x00", `{"a" 1}`,
		strings.Repeat("[", maxDepth) + strings.Repeat("]", maxDepth), strings.Repeat("[", maxDepth+1) + strings.Repeat("]", maxDepth+1),
	} {
		f.Add(seed, uint16(0))
	}
	for _, special := range []string{"", "\n", "\x02", " !#", `"`, `\"`, `\x`, "é"} {
		f.Add(`["~`+special+`~"]`, uint16(1000))
	}
	f.Fuzz(func(t *testing.T, body string, run uint16) {
		// The first tildes stand for runs of plain text, which a fuzzer is slow to build.
		text := []byte(strings.Replace(body, "~", strings.Repeat("x", int(run)), 2))
		for _, q := range []question{{name: "a"}, {name: "a.b"}, {name: "a", counts: true}, {counts: true}} {
			s := search{question: q}
			if got := s.inJSON(text, true); got != json.Valid(text) {
				t.Fatalf("asked %+v: well-formed is %t", q, got)
			}
			var items []json.RawMessage
			if q.name == "" && json.Unmarshal(text, &items) == nil && s.text != strconv.Itoa(len(items)) {
				t.Errorf("counted %s of %d items", s.text, len(items))
			}
		}
	})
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
