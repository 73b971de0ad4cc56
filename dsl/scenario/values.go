package scenario

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/gocty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/penstock-go/penstock/dsl/internal/syntax"
)

// decoder reads values and reports their mistakes. It reports only the first
// for each expression, so a caller may go on to check the zero value that it got.
type decoder struct {
	report  *syntax.Report
	subject string
	faulty  map[hcl.Range]bool
	// n is the number of the repeat that a request is being made for; 0 anywhere else.
	n int64
}

func newDecoder(report *syntax.Report) decoder {
	return decoder{report: report, faulty: make(map[hcl.Range]bool)}
}

func (d decoder) fail(at hcl.Range, summary, format string, args ...any) {
	if !d.faulty[at] {
		d.faulty[at] = true
		d.report.AddIn(d.subject, at, summary, fmt.Sprintf(format, args...))
	}
}

// fields says how to read each name that a block or an object may have.
type fields map[string]func(hcl.Expression)

func (d decoder) field(known fields, owner, name string, at hcl.Range, value hcl.Expression) {
	if read := known[name]; read != nil {
		read(value)
		return
	}
	names := slices.Sorted(maps.Keys(known))
	d.fail(at, "Unknown attribute", "%s has no %q.%s It takes %s.", owner, name, syntax.DidYouMean(name, names), strings.Join(names, ", "))
}

// body reads the attributes, and returns the blocks of the given types that have the right labels.
func (d decoder) body(body *hclsyntax.Body, owner string, known fields, blockTypes ...string) (blocks []*hclsyntax.Block) {
	for _, name := range slices.Sorted(maps.Keys(body.Attributes)) {
		d.field(known, owner, name, body.Attributes[name].NameRange, body.Attributes[name].Expr)
	}
	for _, block := range body.Blocks {
		example, isBlock := blockExamples[block.Type]
		switch {
		case known[block.Type] != nil:
			d.fail(block.TypeRange, "Misplaced block", "%s is an attribute. Write it with an equals sign: %[1]s = { ... }.", block.Type)
		case block.Type == "policy" || block.Type == "route":
			d.fail(block.TypeRange, "Misplaced block", "A %s belongs in the policy file: shop.test.hcl tests shop.hcl.", block.Type)
		case !isBlock:
			d.fail(block.TypeRange, "Unknown block", "%s has no block %q.%s", owner, block.Type, syntax.DidYouMean(block.Type, blockTypes))
		case block.Type == "scenario" && !slices.Contains(blockTypes, block.Type):
			d.fail(block.TypeRange, "Misplaced block", "A scenario stands at the top level. Close the block before it.")
		case !slices.Contains(blockTypes, block.Type):
			d.fail(block.TypeRange, "Misplaced block", "%s belongs directly inside a scenario block.", block.Type)
		case len(block.Labels) != strings.Count(example, `"`)/2:
			d.fail(block.DefRange(), "Wrong labels", "Write it as in %s { ... }.", example)
		default:
			blocks = append(blocks, block)
		}
	}
	return blocks
}

var blockExamples = map[string]string{
	"scenario": `scenario "what happens"`, "caller": `caller "ann"`, "request": `request "GET /api/items"`,
	"advance": "advance", "finish": `finish "exports"`, "cancel": `cancel "exports"`, "reload": `reload "next.hcl"`,
	"override": `override "monthly"`, "clear_override": `clear_override "monthly"`,
}

// pairs calls each for the entries of an object, in file order.
func (d decoder) pairs(e hcl.Expression, each func(name string, at hcl.Range, value hcl.Expression)) {
	pairs, diags := hcl.ExprMap(e)
	if diags.HasErrors() {
		d.fail(e.Range(), "Wrong type", "This must be an object: { name = value }.")
	}
	seen := make(map[string]bool)
	for _, pair := range pairs {
		name := d.text(pair.Key)
		if seen[name] {
			d.fail(pair.Key.Range(), "Duplicate name", "%q stands twice in this object. Keep one.", name)
		}
		seen[name] = true
		each(name, pair.Key.Range(), pair.Value)
	}
}

// items takes a single value for a list of one.
func items(e hcl.Expression) []hcl.Expression {
	if list, diags := hcl.ExprList(e); !diags.HasErrors() {
		return list
	}
	return []hcl.Expression{e}
}

// value is null after a mistake.
func (d decoder) value(e hcl.Expression) cty.Value {
	if node, ok := e.(hclsyntax.Node); ok && hclsyntax.VisitAll(node, refuseFor).HasErrors() {
		d.fail(e.Range(), "Unsupported expression", "A scenario has no for expressions. To send many requests, use repeat and n.")
		return cty.NullVal(cty.DynamicPseudoType)
	}
	for _, name := range e.Variables() {
		if name.RootName() != "n" || d.n == 0 {
			d.fail(name.SourceRange(), "Unknown name", "Write a text in quotes: %q. The only variable is n, the number of a repeat, in what a request sends.",
				d.report.Text(name.SourceRange()))
			d.faulty[e.Range()] = true
		}
	}
	value, diags := e.Value(&hcl.EvalContext{Variables: map[string]cty.Value{"n": cty.NumberIntVal(d.n)}})
	if diags.HasErrors() {
		d.fail(e.Range(), diags[0].Summary, "%s", diags[0].Detail)
		return cty.NullVal(cty.DynamicPseudoType)
	}
	return value
}

// refuseFor keeps out the one expression whose value can be far larger than its file.
func refuseFor(node hclsyntax.Node) hcl.Diagnostics {
	if _, isFor := node.(*hclsyntax.ForExpr); isFor {
		return hcl.Diagnostics{{Severity: hcl.DiagError}}
	}
	return nil
}

func decodeAs[T any](d decoder, e hcl.Expression, want cty.Type, description string) (result T) {
	value, err := convert.Convert(d.value(e), want)
	if err != nil || gocty.FromCtyValue(value, &result) != nil {
		d.fail(e.Range(), "Wrong type", "This must be %s.", description)
	}
	return result
}

func (d decoder) text(e hcl.Expression) string { return decodeAs[string](d, e, cty.String, "a text") }

func (d decoder) truth(e hcl.Expression) bool { return decodeAs[bool](d, e, cty.Bool, "true or false") }

func (d decoder) number(e hcl.Expression, least, most int64) int64 {
	number := decodeAs[int64](d, e, cty.Number, "a whole number")
	if number < least || number > most {
		d.fail(e.Range(), "Number out of range", "This must be from %d to %d.", least, most)
		return least
	}
	return number
}

func (d decoder) status(e hcl.Expression) int { return int(d.number(e, 100, 599)) }

func (d decoder) duration(e hcl.Expression) time.Duration {
	duration, err := syntax.ParseDuration(d.text(e))
	if err != nil {
		d.fail(e.Range(), "Invalid duration", "%v", err)
	}
	return duration
}

// The engine counts in Unix nanoseconds, and needs room ahead for its longest window.
var earliest, latest = time.Unix(0, 0), time.Date(2149, 1, 1, 0, 0, 0, 0, time.UTC)

func (d decoder) instant(e hcl.Expression) time.Time {
	t, err := time.Parse(time.RFC3339, d.text(e))
	if err != nil || t.Before(earliest) || t.After(latest) {
		d.fail(e.Range(), "Invalid time", `Write a date from 1970 to 2148 with its time and zone, as in "2027-01-31T23:59:00Z" or "2027-03-28T00:30:00+01:00".`)
	}
	return t.UTC()
}

func (d decoder) json(e hcl.Expression) []byte {
	text, err := ctyjson.SimpleJSONValue{Value: d.value(e)}.MarshalJSON()
	if err != nil {
		d.fail(e.Range(), "Invalid value", "This has no form in JSON: %v.", err)
	}
	return text
}

// reference reads kind.name, or the name in quotes, which must be one of known.
func (d decoder) reference(e hcl.Expression, kind string, known []string) string {
	var name string
	if path, diags := hcl.AbsTraversalForExpr(e); diags.HasErrors() || len(path) != 2 || path.RootName() != kind {
		name = d.text(e)
	} else if attribute, ok := path[1].(hcl.TraverseAttr); ok {
		name = attribute.Name
	} else if index, ok := path[1].(hcl.TraverseIndex); ok {
		name = d.text(hcl.StaticExpr(index.Key, e.Range()))
	}
	d.oneOf(name, e.Range(), kind, known)
	return name
}

func (d decoder) oneOf(name string, at hcl.Range, kind string, known []string) {
	if slices.Contains(known, name) {
		return
	}
	hint := syntax.DidYouMean(name, known)
	if hint == "" && len(known) > 0 {
		hint = fmt.Sprintf(" Choose from %q.", known)
	}
	d.fail(at, "Unknown "+kind, "There is no %s %q here.%s", kind, name, hint)
}
