package scenario

import (
	"bytes"
	"encoding/json"
	"net/url"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"golang.org/x/net/http/httpguts"
)

// batch is the requests of one request block.
type batch struct {
	message
	repeat  int64
	every   time.Duration
	require []string
	hold    string
	handler handler
}

// message is what a request block sends. It stays in its source form, as it may differ for each repeat.
type message struct {
	block  *hclsyntax.Block
	caller *hclsyntax.Body // or nil
}

// build makes the nth request, and reports whether the others may differ from it.
func (m message) build(d decoder, n int64) (r *Request, varies bool) {
	r, err := NewRequest(m.block.Labels[0])
	if err != nil {
		d.fail(m.block.LabelRanges[0], "Invalid request", "%v.", err)
		r, _ = NewRequest("/") // to check the rest against
	}
	return r, m.fill(d, r, n)
}

// fill gives a request what the block and its caller say of the nth, and reports whether the others may differ.
func (m message) fill(d decoder, r *Request, n int64) (varies bool) {
	d.n = n
	read := func(body *hclsyntax.Body, known fields) {
		for name, attribute := range body.Attributes {
			if known[name] != nil {
				known[name](attribute.Expr)
				varies = varies || len(attribute.Expr.Variables()) > 0
			}
		}
	}
	if m.caller != nil {
		read(m.caller, d.callerFields(r))
	}
	read(m.block.Body, d.messageFields(r))
	return varies
}

func (d decoder) callerFields(r *Request) fields {
	return fields{
		"ip": func(e hcl.Expression) {
			if err := r.SetPeer(d.text(e)); err != nil {
				d.fail(e.Range(), "Invalid address", "%v.", err)
			}
		},
		"user": func(e hcl.Expression) { r.Caller.User = d.text(e) },
		"claims": func(e hcl.Expression) {
			r.Caller.Claims = nil // a request's replace its caller's
			claims := json.NewDecoder(bytes.NewReader(d.json(e)))
			claims.UseNumber() // an id keeps every digit
			if claims.Decode(&r.Caller.Claims) != nil {
				d.fail(e.Range(), "Wrong type", `This must be an object, as in { plan = "premium" }.`)
			}
		},
		"headers": func(e hcl.Expression) {
			d.headers(e, func(name string, lines hcl.Expression) {
				r.Headers.Del(name)
				for _, line := range items(lines) {
					r.Headers.Add(name, d.text(line))
				}
			})
		},
	}
}

func (d decoder) headers(e hcl.Expression, each func(name string, value hcl.Expression)) {
	d.pairs(e, func(name string, at hcl.Range, value hcl.Expression) {
		if !httpguts.ValidHeaderFieldName(name) {
			d.fail(at, "Invalid header name", `%q is not the name of a header, such as "X-Api-Key".`, name)
		}
		each(name, value)
	})
}

func (d decoder) messageFields(r *Request) fields {
	setBody := func(contentType string, content []byte) {
		r.Content = content
		if r.Headers["Content-Type"] == nil {
			r.Headers.Set("Content-Type", contentType)
		}
	}
	known := d.callerFields(r)
	known["body"] = func(e hcl.Expression) { r.Content = []byte(d.text(e)) }
	known["json"] = func(e hcl.Expression) {
		content := d.json(e)
		if bytes.HasPrefix(content, []byte(`"`)) {
			d.fail(e.Range(), "Wrong type", `Write an object, as in { email = "ann@example.com" }. To send a text as it stands, use body and a Content-Type header.`)
		}
		setBody("application/json", content)
	}
	known["form"] = func(e hcl.Expression) {
		form := make(url.Values)
		d.pairs(e, func(name string, _ hcl.Range, values hcl.Expression) {
			for _, value := range items(values) {
				form.Add(name, d.text(value))
			}
		})
		setBody("application/x-www-form-urlencoded", []byte(form.Encode()))
	}
	return known
}
