package core

import (
	"time"

	"github.com/penstock-go/penstock/core/internal/expr"
	"github.com/penstock-go/penstock/core/internal/plan"
	"github.com/penstock-go/penstock/core/internal/request"
)

// Expr is an expression over a request: a text, a number, a condition or a list.
// The zero Expr means "not set". A mistake in building one is kept in it, and
// reported by Err and by New.
type Expr struct{ node *expr.Node }

// IsSet reports whether e is not the zero Expr.
func (e Expr) IsSet() bool { return e.node != nil }

// Err returns the first mistake in e, such as an argument of the wrong type.
func (e Expr) Err() error {
	if e.node == nil {
		return nil
	}
	return e.node.Err
}

// String spells e as a policy file would.
func (e Expr) String() string { return e.node.String() }

// Constant returns the string, float64 or bool that e always is, if it reads nothing from a request.
func (e Expr) Constant() (value any, ok bool) {
	switch n := e.node; {
	case n == nil || !n.IsConstant():
	case n.Type == expr.Text:
		return n.Text(nil), true
	case n.Type == expr.Number:
		return n.Number(nil), true
	case n.Type == expr.Bool:
		return n.Bool(nil), true
	}
	return nil, false
}

// Inputs spells the values that e reads from a request, each once, as in `ip` or `header("X-Api-Key")`.
func (e Expr) Inputs() []string { return plan.AppendInputs(nil, e.node) }

func apply(op expr.Op, args ...Expr) Expr {
	nodes := make([]*expr.Node, len(args))
	for i, arg := range args {
		nodes[i] = arg.node
	}
	return Expr{expr.Apply(op, nodes...)}
}

// IP is the client's address. As a key, an IPv6 address counts by its prefix.
func IP() Expr { return Expr{expr.Source(expr.IP, "")} }

// User is Identity.User. Like every text, it is "" if absent.
func User() Expr { return Expr{expr.Source(expr.User, "")} }

// Method is the request's method, in upper case.
func Method() Expr { return Expr{expr.Source(expr.Method, "")} }

// Host is the request's host in lower case, without port or last dot.
func Host() Expr { return Expr{expr.Source(expr.Host, "")} }

// RoutePattern is the narrowest pattern that the request matches, as it was written.
func RoutePattern() Expr { return Expr{expr.Source(expr.Route, "")} }

// Path is the decoded path in lower case, without trailing slashes. Only keys may use it.
func Path() Expr { return Expr{expr.Source(expr.Path, "")} }

// Bearer is the token of an Authorization header whose scheme is Bearer.
func Bearer() Expr { return Expr{expr.Source(expr.Bearer, "")} }

// BodySize is the size of the request's body, in bytes.
func BodySize() Expr { return Expr{expr.Source(expr.BodySize, "")} }

// Header is the first line of a header. In Authorization, the scheme's case and the spaces after it do not count.
func Header(name string) Expr { return Expr{expr.Source(expr.Header, name)} }

// Query is a query parameter. A request that has differing values for it is answered with 400.
func Query(name string) Expr { return Expr{expr.Source(expr.Query, name)} }

// Cookie is the value of a cookie, percent-decoded.
func Cookie(name string) Expr { return Expr{expr.Source(expr.Cookie, name)} }

// Param is a decoded parameter of the route's pattern.
func Param(name string) Expr { return Expr{expr.Source(expr.Param, name)} }

// Claim is one of Identity.Claims. A dotted name is tried whole, then as a path.
// A request whose claim has no text, such as a struct, is answered with 500.
func Claim(name string) Expr { return Expr{expr.Source(expr.Claim, name)} }

// Body is a field of a JSON, form or multipart body, or of the query beside it. A request
// in which the handler could find another value is answered with 400, 413 or 415.
func Body(name string) Expr { return Expr{expr.Source(expr.Body, name)} }

// Func is a text that the program works out itself. fn must not keep the request.
// In Caller.Values, a policy's first Func is spelt "func", its second "func2", and so on.
func Func(fn func(Request) string) Expr {
	if fn == nil {
		return apply(expr.Func, Expr{})
	}
	return Expr{expr.Call(func(env expr.Env) string { return fn(env.(*request.Reader)) })}
}

// Refusal is a value of the refusal that a [Reject] shapes: the numbers "retry_after" (in
// seconds), "limit" and "reset" (a Unix time), or the texts "policy" and "reason".
func Refusal(name string) Expr { return Expr{expr.Source(expr.Refusal, name)} }

// Everyone is the key of one budget that all callers share.
func Everyone() Expr { return Expr{expr.Shared()} }

// Text is a constant text.
func Text(text string) Expr { return Expr{expr.TextConstant(text)} }

// Time is a constant instant, for [Policy.Anchor].
func Time(t time.Time) Expr { return Text(t.Format(time.RFC3339)) }

// Int is a constant whole number.
func Int(number int64) Expr { return Expr{expr.IntConstant(number)} }

// Float is a constant number.
func Float(number float64) Expr { return Expr{expr.NumberConstant(number)} }

// Bool is a constant condition.
func Bool(truth bool) Expr { return Expr{expr.BoolConstant(truth)} }

// List is a compound key, or the list that Contains or InCIDR looks in.
func List(items ...Expr) Expr { return apply(expr.Items, items...) }

// Coalesce is the first text that is not empty.
func Coalesce(texts ...Expr) Expr { return apply(expr.Coalesce, texts...) }

// Lower is a text in lower case.
func Lower(text Expr) Expr { return apply(expr.Lower, text) }

// Trim is a text without the white space around it.
func Trim(text Expr) Expr { return apply(expr.Trim, text) }

// Fold is a text without its case, width, accents, invisible characters and surrounding
// space. It gives one key to all the spellings that may name one account.
func Fold(text Expr) Expr { return apply(expr.Fold, text) }

// Replace puts a constant in place of each match of a constant pattern, as [regexp.Regexp.ReplaceAllString] does.
func Replace(text, pattern, with Expr) Expr { return apply(expr.Replace, text, pattern, with) }

// Length counts the items of a list or the characters of a text. Length(Body("")) counts those of a whole JSON body.
func Length(value Expr) Expr { return Expr{expr.LengthOf(value.node)} }

// Concat joins constants and the values of a [Refusal] into a text.
func Concat(parts ...Expr) Expr { return apply(expr.Concat, parts...) }

// JSONEncode is a constant or a value of a [Refusal] as it is written in JSON.
func JSONEncode(value Expr) Expr { return apply(expr.JSON, value) }

// Number reads a text as a decimal number, or is fallback if it is none.
func Number(text, fallback Expr) Expr { return apply(expr.ToNumber, text, fallback) }

// Contains holds if a List or a Claim has the value among its items.
func Contains(list, value Expr) Expr { return apply(expr.Contains, list, value) }

// StartsWith holds if text starts with prefix.
func StartsWith(text, prefix Expr) Expr { return apply(expr.StartsWith, text, prefix) }

// EndsWith holds if text ends with suffix.
func EndsWith(text, suffix Expr) Expr { return apply(expr.EndsWith, text, suffix) }

// Matches holds if a constant pattern, in the syntax of [regexp.Compile], matches anywhere in text.
func Matches(text, pattern Expr) Expr { return apply(expr.Matches, text, pattern) }

// InCIDR holds if an address is in a List of constant addresses, ranges, "private" or "loopback".
func InCIDR(address, ranges Expr) Expr { return apply(expr.InCIDR, address, ranges) }

// If is then or otherwise, by a condition.
func If(condition, then, otherwise Expr) Expr { return apply(expr.If, condition, then, otherwise) }

// Not holds if a condition does not.
func Not(condition Expr) Expr { return apply(expr.Not, condition) }

// And holds if both conditions do.
func And(a, b Expr) Expr { return apply(expr.And, a, b) }

// Or holds if either condition does.
func Or(a, b Expr) Expr { return apply(expr.Or, a, b) }

// Equal compares two values of one type, or a text with a constant: "42" equals 42, and "true" equals true.
func Equal(a, b Expr) Expr { return apply(expr.Equal, a, b) }

// NotEqual is the opposite of Equal.
func NotEqual(a, b Expr) Expr { return apply(expr.NotEqual, a, b) }

// Less is a < b.
func Less(a, b Expr) Expr { return apply(expr.Less, a, b) }

// LessOrEqual is a <= b.
func LessOrEqual(a, b Expr) Expr { return apply(expr.LessOrEqual, a, b) }

// Greater is a > b.
func Greater(a, b Expr) Expr { return apply(expr.Greater, a, b) }

// GreaterOrEqual is a >= b.
func GreaterOrEqual(a, b Expr) Expr { return apply(expr.GreaterOrEqual, a, b) }

// Add is a + b. All arithmetic saturates.
func Add(a, b Expr) Expr { return apply(expr.Add, a, b) }

// Subtract is a - b.
func Subtract(a, b Expr) Expr { return apply(expr.Subtract, a, b) }

// Multiply is a * b.
func Multiply(a, b Expr) Expr { return apply(expr.Multiply, a, b) }

// Divide is a / b. Divided by zero, a cost never fits and a limit is 0.
func Divide(a, b Expr) Expr { return apply(expr.Divide, a, b) }

// Modulo is a % b.
func Modulo(a, b Expr) Expr { return apply(expr.Modulo, a, b) }
