package conformance

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/penstock-go/penstock/core"
)

const multipartType = "multipart/form-data; boundary=b"

// multipartForm takes each field's name, and then its value.
func multipartForm(namesAndValues ...string) (body string) {
	for field := range slices.Chunk(namesAndValues, 2) {
		body += fmt.Sprintf("--b\r\nContent-Disposition: form-data; name=%q\r\n\r\n%s\r\n", field[0], field[1])
	}
	return body + "--b--\r\n"
}

var bodyCases = []Case{
	{"an ambiguous account is refused, and costs nothing", func(w *world) {
		w.serve(fixed("p", 5, "1m", `key = body("email")`), fixed("all", 9, "1m"), everywhere("p", "all"))
		post := w.request("POST /login")
		for _, body := range []string{
			`{"email":"a@example.org","Email":"b@example.org"}`, `{"email":"a","email":"b"}`, `{"email":["a","b"]}`,
			`{"email":"a"}{"email":"b"}`, `{"email":"a"} x`, `{"email":"a"`,
		} {
			post.sending(jsonType, body).gets(http.StatusBadRequest)
		}
		for _, body := range []string{"email=a&email=b", "email=a&EMAIL=b", "email=a&email[]=b", "email=%zz"} {
			post.sending(formType, body).gets(http.StatusBadRequest)
		}
		w.request("POST /login?email=b@example.org").sending(formType, "email=a@example.org").gets(http.StatusBadRequest)
		w.request("POST /login?Email=b").sending(jsonType, `{"email":"a"}`).gets(http.StatusBadRequest)
		post.sending("application/xml", "<email>a@example.org</email>").gets(http.StatusUnsupportedMediaType)
		post.sending(multipartType, multipartForm("email", "a", "email", "b")).gets(http.StatusBadRequest)

		post.sending(formType, "email=a@example.org").passes().remaining(4)
		w.request("POST /login?email=a").sending(jsonType, `{"email":"a","Email":"a"}`).passes().remaining(4)
		w.get("/login").hasLeft(5)
	}},
	{"a compressed body is refused", func(w *world) {
		w.serve(fixed("p", 5, "1m", byAccount), everywhere("p"))
		var body bytes.Buffer
		zip := gzip.NewWriter(&body)
		fmt.Fprint(zip, `{"email":"a"}`)
		w.must(zip.Close())
		post := w.request("POST /login").sending(jsonType, body.String())
		post.with("Content-Encoding", "gzip").gets(http.StatusUnsupportedMediaType)
		post.with("Content-Encoding", "identity").with("Content-Encoding", "gzip").gets(http.StatusUnsupportedMediaType)
	}},
	{"max_body is the most that is read", func(w *world) {
		w.serve("max_body = 100", fixed("p", 5, "1m", byAccount), route("/login", "p"))
		fits := strings.Repeat("a", 100-len(`{"email":""}`))
		w.login(fits).passes()
		w.login(fits).inChunks().passes()
		w.login(fits + "a").gets(http.StatusRequestEntityTooLarge)
		w.login(fits + "a").inChunks().gets(http.StatusRequestEntityTooLarge)
		w.request("POST /upload").sending("text/plain", strings.Repeat("a", 1000)).passes()
	}},
	{"a large body reaches the handler whole, through two mounts", func(w *world) {
		w.app.Use = append(w.app.Use, Layer{Require: "q"})
		w.serve(fixed("p", 5, "1m", byAccount), fixed("q", 1, "1m", `key = body("user.name")`), everywhere("p"))
		named := func(name string) request {
			return w.request("POST /login").sending(jsonType, `{"filler":"`+strings.Repeat("x", 200_000)+`","user":{"name":"`+name+`"}}`)
		}
		named("ann").passes()
		named("bob").passes()
		w.request("POST /login").sending(formType, "user[name]=ann").refused().by("q")
	}},
	{"policies that need no body are asked first", func(w *world) {
		w.serve(fixed("p", 5, "1m", byAccount), fixed("address", 1, "1m"), everywhere("p", "address"))
		w.login("ann").passes()
		w.request("POST /login").sending(jsonType, "{").refused().by("address")
	}},
	{"a shadow policy skips what it cannot read, and leaves it whole", func(w *world) {
		w.serve("max_body = 20", fixed("p", 5, "1m", byAccount, shadow), everywhere("p"))
		post := w.request("POST /login")
		post.sending(jsonType, "{").passes()
		post.sending("text/plain", "text").passes()
		w.login(strings.Repeat("a", 5000)).passes()
		w.login(strings.Repeat("a", 5000)).inChunks().passes()
	}},
	{"the handler never sees an account that the limiter did not", func(w *world) {
		seesTheSame(w, "email", func(l Login) string { return l.Email },
			[]string{"email", "email", "email", "Email", "EMAIL", "email[]", "email[0]", "[email]", "email.0", "%65mail", "e_mail", "email ", " email", "emaıl", "other"},
			[]string{`"email":%s`, `"email":%s`, `"Email":%s`, `"\u0065mail":%s`, `"email\u0000":%s`, `"e_mail":%s`, `"other":{"email":%s}`, `"email":[%s]`})
	}},
	{"nor a nested one", func(w *world) {
		seesTheSame(w, "user.name", func(l Login) string { return l.User.Name },
			[]string{"user.name", "user.name", "user[name]", "User.Name", "user[name][]", "user.0.name", "user%5Bname%5D", "uſer.name", "other"},
			[]string{`"user":{"name":%s}`, `"user":{"name":%s}`, `"User":{"NAME":%s}`, `"uſer":{"name":%s}`, `"user.name":%s`, `"user":[{"name":%s}]`, `"name":%s`})
	}},
}

// seesTheSame sends generated requests whose forms use the names and whose JSON
// the members, and has the handler read the field in every way that it has.
func seesTheSame(w *world, field string, bound func(Login) string, names, members []string) {
	const requests = 600
	var mu sync.Mutex
	var limiterSaw, handlerSaw string
	saw := func(who *string, account string) {
		mu.Lock()
		defer mu.Unlock()
		*who = account
	}
	w.options = append(w.options, core.WithObserver(core.Observer{Decided: func(d core.Decision) {
		saw(&limiterSaw, strings.Clone(d.Caller().Values[fmt.Sprintf("body(%q)", field)]))
	}}))
	w.keepAlive = true
	w.serve(fixed("p", 3*requests, "1m", fmt.Sprintf("key = body(%q)", field)), everywhere("p"))

	// A handler that meets an error might go on with what was bound before it.
	readers := map[string]func(Call) string{
		"Bind": func(c Call) string {
			var login Login
			_ = c.Bind(&login)
			return bound(login)
		},
		"FormValue": func(c Call) string { return c.FormValue(field) },
		"a JSON decoder": func(c Call) string {
			var login Login
			body, _ := c.Body()
			_ = json.NewDecoder(bytes.NewReader(body)).Decode(&login)
			return bound(login)
		},
	}
	random := rand.New(rand.NewPCG(3, 4))
	found := make(map[string]int)
	for range requests {
		r := ambiguousLogin(w, random, names, members)
		r.ownsBody = true
		for way, read := range readers {
			saw(&limiterSaw, "")
			saw(&handlerSaw, "")
			v := r.doing(func(c Call) error {
				saw(&handlerSaw, strings.Clone(read(c)))
				return nil
			}).send(false)
			v.ends()
			if v.handled.Load() == 0 {
				break
			}
			mu.Lock()
			limiter, handler := limiterSaw, handlerSaw
			mu.Unlock()
			if handler == "" {
				continue
			}
			found[way]++
			if handler != limiter {
				w.failf("%s gave the handler %q, but the limiter saw %q, in %q", way, handler, limiter, r.wire(v.id))
			}
		}
	}
	for way := range readers {
		if found[way] == 0 {
			w.failf("%s never gave the handler an account", way)
		}
	}
}

func ambiguousLogin(w *world, random *rand.Rand, names, members []string) request {
	some := func(separator string, one func() string) string {
		parts := make([]string, pick(random, 1, 1, 1, 2, 2, 3))
		for i := range parts {
			parts[i] = one()
		}
		return strings.Join(parts, separator)
	}
	form := func() string {
		return some(pick(random, "&", "&", "&", "&", "&&", ";"), func() string {
			return pick(random, names...) + pick(random, "=ann", "=ann", "=bob", "=a%6En", "=ann+", "=ann,bob", "=", "", "=%zz", "=%ff", "=ann#bob")
		})
	}
	object := func() string {
		return "{" + some(",", func() string {
			return fmt.Sprintf(pick(random, members...), pick(random, `"ann"`, `"ann"`, `"bob"`, `"a\u006en"`, `""`, "null", "7", `"\ud800"`, "\"\xff\""))
		}) + "}"
	}

	line := pick(random, "POST", "POST", "POST", "POST", "PUT", "GET", "DELETE") + " /login"
	if random.IntN(4) == 0 {
		line += "?" + strings.ReplaceAll(form(), " ", "%20")
	}
	r := w.request(line)
	contentType := jsonType
	switch random.IntN(12) {
	case 0, 1, 2, 3:
		r.body = object()
	case 4, 5, 6, 7:
		contentType, r.body = formType, form()
	case 8:
		r.body = pick(random, "", " ", "\ufeff", "[", "null") + object() + pick(random, "", "\n", object(), "]", "\x00", "&"+form())
	case 9:
		contentType, r.body = formType, strings.TrimSuffix(object(), "}")+`,"x":"&`+form()+`&"}`
	case 10:
		contentType, r.body = multipartType, multipartForm(pick(random, names...), "bob", pick(random, names...), pick(random, "ann", "bob"))
	}
	other := pick(random, jsonType, formType, multipartType, "text/plain", "application/xml", "application/vnd.api+json", "")
	switch random.IntN(12) {
	case 0:
		r = r.with("Content-Type", other)
	case 1:
		r = r.with("Content-Type", contentType).with("Content-Type", other)
	case 2:
		r = r.with("Content-Type", other).with("Content-Type", contentType)
	case 3:
		r = r.with("Content-Type", pick(random, strings.ToUpper(contentType), contentType+"; charset=utf-16", contentType+`; x="`+other+`"`, contentType+", "+other))
	default:
		r = r.with("Content-Type", contentType)
	}
	r.chunked = random.IntN(6) == 0
	return r
}
