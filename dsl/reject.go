package dsl

import "github.com/penstock-go/penstock/core"

func (b *block) decodeReject() core.Reject {
	b = b.one("reject")
	if b == nil {
		return core.Reject{}
	}
	reject := core.Reject{
		Status:      b.get("status").smallCount(),
		ContentType: b.get("content_type").nonEmptyText(),
		Headers:     b.get("headers").headers(),
	}
	switch body := b.get("body"); {
	case body.kind == request:
		reject.BodyFrom = body.expression(text)
	case body.is(text, "a text, or jsonencode(...)"):
		reject.Body = append([]byte{}, body.text...)
	}
	return reject
}

func (f field) headers() map[string]core.Expr {
	if !f.is(object, `an object such as { "X-Retry" = refusal.retry_after }`) {
		return nil
	}
	headers := make(map[string]core.Expr, len(f.members))
	for name, member := range f.members {
		header := field{f.in, f.name + "." + name, member}
		f.in.spots[f.in.fieldOf(header.name)] = spot{at: member.at}
		if value := header.expression(text); value.IsSet() {
			headers[name] = value
		}
	}
	return headers
}
