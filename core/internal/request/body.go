package request

import (
	"strconv"
	"strings"

	"github.com/penstock-go/penstock/core/internal/bodyfield"
	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/routes"
)

// body is a request's body, as far as it has been read and parsed.
type body struct {
	content  []byte
	fields   bodyfield.Fields
	isParsed bool
	// readErr says that the content is not all there, and parseErr that it has no fields.
	readErr, parseErr *bodyfield.Error
}

// maxBody is that of the narrowest route that sets one, or else the config's.
func (r *Reader) maxBody() int64 {
	if !r.plan.RoutesSetMaxBody {
		return r.plan.MaxBody
	}
	match := r.Matches().NarrowestWhere(func(m *routes.Match) bool { return r.plan.Routes[m.Route].MaxBody > 0 })
	if match == nil {
		return r.plan.MaxBody
	}
	return r.plan.Routes[match.Route].MaxBody
}

func (r *Reader) readBody() {
	if r.hasBody {
		return
	}
	limit := r.maxBody()
	content, err := r.Body(limit)
	r.body, r.hasBody = body{content: content}, true
	switch {
	case int64(len(content)) > limit:
		r.body.readErr = bodyfield.TooLarge(limit)
	case err != nil:
		r.body.readErr = bodyfield.ReadError(err)
	}
}

// bodyFields reads and parses the body, once.
func (r *Reader) bodyFields() (*bodyfield.Fields, *bodyfield.Error) {
	r.readBody()
	b := &r.body
	if b.readErr != nil {
		return nil, b.readErr
	}
	if !b.isParsed {
		encoding := strings.Join(r.Header("Content-Encoding"), ",")
		b.fields, b.parseErr = bodyfield.Parse(b.content, r.Header("Content-Type"), encoding, r.Query())
		b.isParsed = true
	}
	return &b.fields, b.parseErr
}

// bodyField returns the text or the length of a field, as source asks.
func (r *Reader) bodyField(source *expr.Node) string {
	fields, err := r.bodyFields()
	var field bodyfield.Field
	switch {
	case err != nil:
	case source.Op == expr.BodyLength:
		field, err = fields.Length(source.Name)
	default:
		field, err = fields.Get(source.Name)
	}
	return r.accept(source.Name, field, err)
}

// bodySize takes Content-Length at its word, since the server gives a handler no
// more than that. Only a body without one has to be read.
func (r *Reader) bodySize() string {
	if length := r.header("Content-Length"); length != "" && r.header("Transfer-Encoding") == "" {
		if size, err := strconv.ParseUint(length, 10, 63); err == nil {
			return strconv.FormatUint(size, 10)
		}
	}
	r.readBody()
	if r.body.readErr != nil {
		r.err = r.body.readErr
	}
	return strconv.Itoa(len(r.body.content))
}

// accept returns the text of a field, and notes if the request must be turned away for it.
//
// A field may appear only where some handlers would not look, such as in the query
// of a request that has a body. That is harmless in a key. In a cost it would let a
// caller show the limiter a cheap value that the handler never uses, so it is refused.
func (r *Reader) accept(name string, field bodyfield.Field, err *bodyfield.Error) string {
	if err == nil && field.Misplaced && !r.inKey {
		err = bodyfield.Ambiguous(name)
	}
	if err != nil {
		r.err = err
	}
	return field.Text
}
