package scenario

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl"
	"github.com/penstock-go/penstock/dsl/internal/syntax"
)

var defaultStart = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// loader is a decoder that knows the names in scope. Each scenario has a copy.
type loader struct {
	decoder
	path string
	// configs holds the policy files that were read, and broken the mistakes of those that have some.
	configs map[string]core.Config
	broken  *dsl.Diagnostics

	policies []string
	callers  map[string]*hclsyntax.Body
	holds    []string
}

// Load reads a scenario file and the policies that it tests. Its error is a
// [dsl.Diagnostics], with every mistake in them.
func Load(path string) ([]*Scenario, error) {
	src, err := syntax.ReadFile(path)
	if err != nil {
		return nil, syntax.Unreadable(path, err)
	}
	l := loader{decoder: newDecoder(new(syntax.Report)), path: path, configs: make(map[string]core.Config), broken: new(dsl.Diagnostics)}
	var scenarios []*Scenario
	if body := l.report.Parse(src, path); body != nil {
		scenarios = l.file(body)
	}
	if mistakes := slices.Concat(*l.broken, l.report.Diagnostics()); len(mistakes) > 0 {
		return nil, mistakes
	}
	return scenarios, nil
}

func (l *loader) file(body *hclsyntax.Body) (scenarios []*Scenario) {
	whole := hcl.Range{Filename: l.path}
	name := filepath.Base(l.path)
	if IsFile(name) {
		name = name[:len(name)-len(Suffix)]
	}
	target, targetAt := name+".hcl", whole
	blocks := l.body(body, "A scenario file", fields{
		"target": func(e hcl.Expression) { target, targetAt = l.text(e), e.Range() },
	}, "scenario", "caller")
	config := l.readPolicies(target, targetAt)
	if len(config.Policies) == 0 {
		return nil // every name of a policy would be reported too
	}
	named := make(map[string]bool)
	for _, block := range l.takeCallers(blocks) {
		if named[block.Labels[0]] {
			l.fail(block.LabelRanges[0], "Duplicate scenario", "There is a scenario %q already. Give each its own name.", block.Labels[0])
		}
		named[block.Labels[0]] = true
		inner := *l
		scenarios = append(scenarios, inner.scenario(block, config))
	}
	if len(scenarios) == 0 && !l.report.Failed() {
		l.fail(whole, "No scenarios", `Nothing would be tested. Add a block: scenario "what happens" { ... }.`)
	}
	return scenarios
}

// readPolicies loads a policy file or folder, and brings its policies' names into scope.
func (l *loader) readPolicies(path string, at hcl.Range) core.Config {
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(l.path), path)
	}
	config, seen := l.configs[path]
	if !seen {
		var err error
		config, err = dsl.Load(path)
		if errors.Is(err, fs.ErrNotExist) {
			l.fail(at, "No policy file", `There is no %s. A path starts from this file's folder. To test another file than its namesake, or a folder, begin it with target = "PATH".`, path)
		} else if mistakes, ok := errors.AsType[dsl.Diagnostics](err); ok {
			*l.broken = append(*l.broken, mistakes...)
		} else if err != nil {
			l.fail(at, "Cannot read the policies", "%v.", err)
		}
		l.configs[path] = config
	}
	l.policies = slices.Clip(l.policies)
	for _, policy := range config.Policies {
		l.policies = append(l.policies, policy.Name)
	}
	return config
}

// takeCallers brings the callers among blocks into scope, and returns the rest.
func (l *loader) takeCallers(blocks []*hclsyntax.Block) []*hclsyntax.Block {
	callers := make(map[string]*hclsyntax.Body)
	maps.Copy(callers, l.callers)
	l.callers = callers
	return slices.DeleteFunc(blocks, func(block *hclsyntax.Block) bool {
		if block.Type != "caller" {
			return false
		}
		name := block.Labels[0]
		if callers[name] != nil {
			l.fail(block.LabelRanges[0], "Duplicate caller", "There is a caller %q already. Give each its own name.", name)
		}
		callers[name] = block.Body
		first := l.decoder
		first.n = 1
		first.body(block.Body, "A caller", first.callerFields(&Request{Headers: make(map[string][]string)}))
		return true
	})
}

func (l *loader) scenario(block *hclsyntax.Block, config core.Config) *Scenario {
	s := &Scenario{Name: block.Labels[0], File: l.path, Line: block.TypeRange.Start.Line, config: config, start: defaultStart, sources: l.report}
	l.subject = s.subject()
	known := len(l.faulty)
	blocks := l.body(block.Body, "A scenario", fields{
		"start":       func(e hcl.Expression) { s.start = l.instant(e) },
		"before_auth": func(e hcl.Expression) { s.beforeAuth = l.truth(e) },
	}, "caller", "request", "advance", "finish", "cancel", "reload", "override", "clear_override")
	for _, block := range l.takeCallers(blocks) {
		s.steps = append(s.steps, l.step(block))
	}
	if len(l.faulty) == known && !slices.ContainsFunc(s.steps, func(s step) bool { return len(s.checks) > 0 }) {
		l.fail(block.DefRange(), "Nothing expected", "This scenario could never fail. Give a step an expectation, as in expect = { allowed = 1 }.")
	}
	return s
}

func (s *Scenario) subject() string { return fmt.Sprintf("scenario %q", s.Name) }

func (l *loader) policy(e hcl.Expression) string { return l.reference(e, "policy", l.policies) }

func (l *loader) policyList(e hcl.Expression) (names []string) {
	for _, item := range items(e) {
		names = append(names, l.policy(item))
	}
	return names
}

// byPolicy calls each for the entries of an object such as { tokens = 900 }.
func (l *loader) byPolicy(e hcl.Expression, each func(policy string, value hcl.Expression)) {
	l.pairs(e, func(name string, at hcl.Range, value hcl.Expression) {
		l.oneOf(name, at, "policy", l.policies)
		each(name, value)
	})
}
