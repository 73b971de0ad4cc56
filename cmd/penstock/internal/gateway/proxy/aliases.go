package proxy

import (
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core"
)

// isAlias reports whether a header such as X_Real_IP would pass for another
// under CGI, WSGI or Rack, which do not tell "_" from "-".
func (p *Proxy) isAlias(name, addressHeader string, sent http.Header) bool {
	if !strings.Contains(name, "_") {
		return false
	}
	twin := http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))
	return neverForwarded(twin) || proxiesOnly(twin) || twin == addressHeader || sent[twin] != nil ||
		slices.Contains(methodOverrides[:], twin) || (p.readsHeader(twin) && !p.readsHeader(name))
}

// inputs is what the expressions of one config read, spelt as in a policy file.
type inputs struct {
	// of tells configs apart: each has a list of policies of its own, and none is empty.
	of   *core.Policy
	read map[string]bool
}

func (p *Proxy) readsHeader(name string) bool {
	cfg, known := p.engine.Config(), p.inputs.Load()
	if known == nil || known.of != &cfg.Policies[0] {
		known = inputsOf(cfg)
		p.inputs.Store(known)
	}
	return known.read[core.Header(name).String()]
}

func inputsOf(cfg core.Config) *inputs {
	found := &inputs{of: &cfg.Policies[0], read: make(map[string]bool)}
	found.collect(reflect.ValueOf(cfg))
	return found
}

// collect finds the expressions in a part of a config. It goes by their type, so that no new setting can be forgotten here.
func (in *inputs) collect(part reflect.Value) {
	if !part.IsValid() || !part.CanInterface() {
		return
	}
	if e, ok := reflect.TypeAssert[core.Expr](part); ok {
		for _, input := range e.Inputs() {
			in.read[input] = true
		}
		return
	}
	switch part.Kind() {
	case reflect.Pointer, reflect.Interface:
		in.collect(part.Elem())
	case reflect.Struct:
		for _, field := range part.Fields() {
			in.collect(field)
		}
	case reflect.Slice, reflect.Map:
		for _, item := range part.Seq2() {
			in.collect(item)
		}
	}
}
