package driver

// ResponseViewer is a core.Request that also shows the header of its response, as the
// middleware further out has left it. A refusal then adds to the application's own CORS
// headers. Without it, the application is taken to have set none.
type ResponseViewer interface {
	// ResponseHeader returns every line of a header, whose name is in canonical form.
	// The slice need stay valid only until the next call.
	ResponseHeader(name string) []string
}

// addCORS lets the page that sent a request read why it is turned away.
func (x *Exchange) addCORS() {
	cors := &x.version.Plan.CORS
	if cors.Off {
		return
	}
	origins := x.reader.Header("Origin")
	if len(origins) == 0 {
		return
	}
	existing := func(string) []string { return nil }
	if viewer, ok := x.reader.Source.(ResponseViewer); ok {
		existing = viewer.ResponseHeader
	}
	x.reply.AddCORS(cors, origins[0], existing)
}
