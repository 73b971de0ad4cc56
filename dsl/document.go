package dsl

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl/internal/syntax"
)

// Document is a config that knows where each of its fields was written.
type Document struct {
	Config core.Config

	path   string
	report *syntax.Report
	spots  map[string]spot // by core.Problem.Field
	// failed holds the fields whose mistake is reported already, so that what core says of them would be noise.
	failed map[string]bool
}

type spot struct {
	at   hcl.Range
	expr hclsyntax.Expression // nil for a block, a label or an item of a list
}

// Locate gives problems, such as core's warnings about Config, their file and line.
func (doc *Document) Locate(problems []core.Problem) Diagnostics {
	report := doc.report.Fork()
	doc.locate(report, problems)
	return report.Diagnostics()
}

func (doc *Document) locate(report *syntax.Report, problems []core.Problem) {
	var names []string
	for _, policy := range doc.Config.Policies {
		names = append(names, policy.Name)
	}
	for i, problem := range problems {
		at, ok := doc.find(problem)
		if !ok {
			continue
		}
		if problem.Summary == "Unknown policy" && i*len(names) < maxComparisons {
			name := strings.TrimPrefix(strings.Trim(report.Text(at), `"`), "policy.")
			if hint := syntax.DidYouMean(name, names); hint != "" {
				first, _, _ := strings.Cut(problem.Detail, " Declare")
				problem.Detail = first + hint
			}
		}
		report.AddIn(problem.Subject, at, problem.Summary, problem.Detail)
	}
}

// find returns the range of a problem's field or, if that was not written, of what holds it.
func (doc *Document) find(problem core.Problem) (at hcl.Range, ok bool) {
	if problem.Field == "" {
		return hcl.Range{Filename: doc.path}, !doc.failed[""]
	}
	at = hcl.Range{Filename: doc.path}
	found := false
	for field := problem.Field; field != ""; field = field[:max(strings.LastIndexAny(field, ".["), 0)] {
		if doc.failed[field] {
			return at, false
		}
		if s, written := doc.spots[field]; written && !found {
			at, found = s.narrow(problem), true
		}
	}
	return at, true
}

// culprits are the names that a problem with a whole expression is really about.
var culprits = map[string][]string{
	"Identity before authentication": {"user", "claim"},
	"Identity needed":                {"user", "claim"},
	"Path outside a key":             {"path"},
	"Unknown parameter":              {"param"},
}

func (s spot) narrow(problem core.Problem) hcl.Range {
	names, at := culprits[problem.Summary], s.at
	if s.expr == nil || names == nil {
		return at
	}
	_ = hclsyntax.VisitAll(s.expr, func(node hclsyntax.Node) hcl.Diagnostics {
		var name string
		switch node := node.(type) {
		case *hclsyntax.ScopeTraversalExpr:
			name = node.Traversal.RootName()
		case *hclsyntax.FunctionCallExpr:
			if node.Name != "param" || strings.Contains(problem.Detail, strconv.Quote(literalText(node.Args))) {
				name = node.Name
			}
		}
		if at == s.at && slices.Contains(names, name) {
			at = node.Range()
		}
		return nil
	})
	return at
}

// literalText is the text of a call's one argument, if that is written out.
func literalText(args []hclsyntax.Expression) string {
	if len(args) == 1 {
		if template, ok := args[0].(*hclsyntax.TemplateExpr); ok && template.IsStringLiteral() {
			text, _ := template.Value(nil)
			return text.AsString()
		}
	}
	return ""
}

// decode reads sources, and gives the config to check only if they have no mistake of their own.
func decode(path string, sources []source, check func(core.Config) error) (*Document, error) {
	doc := &Document{path: path, report: new(syntax.Report), spots: make(map[string]spot), failed: make(map[string]bool)}
	bodies := make([]*hclsyntax.Body, len(sources))
	for i, s := range sources {
		bodies[i] = doc.report.ParsePolicies(s.text, s.name)
	}
	if slices.Contains(bodies, nil) {
		return nil, doc.report.Diagnostics()
	}
	d := &decoder{Document: doc, evaluator: newEvaluator(doc.report)}
	d.decodeTop(bodies)
	if d.exhausted {
		return nil, doc.report.Diagnostics()
	}
	if doc.report.Failed() {
		check = core.Validate
	}
	err := check(doc.Config)
	if mistakes, ok := errors.AsType[*core.ConfigError](err); ok {
		doc.locate(doc.report, mistakes.Problems)
	}
	if doc.report.Failed() {
		return nil, doc.report.Diagnostics()
	}
	return doc, err
}
