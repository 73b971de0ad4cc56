package conformance

import "strings"

// deletions are the ways in which a POST can ask to be taken for a DELETE.
func (w *world) deletions(target string) []request {
	post := w.request("POST " + target)
	return []request{
		w.request("POST " + target + "?a=1&_method=delete"),
		post.sending(formType, "a=1&_method=DELETE"),
		post.sending(formType, "_method=GET&_method=DELETE").inChunks(),
		post.with("X-HTTP-Method-Override", "DELETE"),
		post.with("X-HTTP-Method", "delete"),
		post.with("X-Method-Override", "GET, DELETE"),
	}
}

var methodCases = []Case{
	{"a request that names another method gets its limits too", func(w *world) {
		w.serve(fixed("deletes", 6, "1m", `key = param("id")`), fixed("posts", 9, "1m"),
			route("DELETE /items/:id", "deletes"), route("POST /items/*", "posts"))
		for _, deletion := range w.deletions("/items/7") {
			deletion.passes()
		}
		w.request("DELETE /items/7").refused().by("deletes")
		w.request("POST /items/7?_method=DELETE").refused().by("deletes")
		w.request("POST /items/8?_method=DELETE").passes()
		w.request("POST /items/7").sending(formType, "payment_method=DELETE").hasLeft(2).by("posts")
	}},
	{"a multipart form can name it", func(w *world) {
		w.serve(fixed("deletes", 1, "1m"), route("DELETE /a", "deletes"))
		w.request("POST /a").sending(multipartType, multipartForm("photo", "...", "_method", "DELETE")).hasLeft(1)
		w.request("POST /a").sending(multipartType, multipartForm("photo", "_method")).passes()
	}},
	{"a form that is too long to search passes whole, under the limits that it might name", func(w *world) {
		w.serve("max_body = 64", fixed("deletes", 2, "1m"), route("DELETE /a", "deletes"))
		padded := w.request("POST /a").sending(formType, "a="+strings.Repeat("x", 99)+"&_method=DELETE")
		padded.inChunks().passes()
		padded.hasLeft(1)
		w.request("POST /a").sending(jsonType, `"`+strings.Repeat("x", 99)+`"`).passes()
	}},
	{"naming a method is no way to an exemption or a cheaper route", func(w *world) {
		w.serve(global("all"), fixed("all", 1, "1m"), fixed("dear", 1, "1m"), fixed("cheap", 9, "1m"),
			exempt("DELETE /a"), exempt("POST /hook"), route("/b", "dear"), route("DELETE /b", "cheap"))
		w.request("POST /b").passes()
		for _, target := range []string{"/a", "/hook"} {
			for _, deletion := range w.deletions(target) {
				deletion.refused().by("all")
			}
		}
		w.request("POST /b?_method=DELETE").refused().by("all", "dear")
		w.request("POST /hook").sending(formType, "a=1").passes()
	}},
	{"conditions and tiers see the named method too", func(w *world) {
		w.serve(fixed("when", 1, "1m", `when = method == "DELETE"`), route("/when", "when"),
			fixed("tier", 9, "1m", tier("deletes", `method == "DELETE"`, "limit = 1")), route("/tier", "tier"))
		for _, policy := range []string{"when", "tier"} {
			w.request("DELETE /" + policy).passes()
			for _, deletion := range w.deletions("/" + policy) {
				deletion.refused().by(policy)
			}
			w.request("POST /" + policy).passes()
		}
	}},
}
