package proxy

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/core"
)

// An upstream reports in these headers or trailers what a Go handler would tell its Admission.
const (
	headerSettle = "Penstock-Settle" // policy=cost, ...
	headerReset  = "Penstock-Reset"  // policy, ...
)

func isReport(name string) bool { return name == headerSettle || name == headerReset }

// applyResets acts at once, so that a caller who sees the answer finds the budget cleared.
func (p *Proxy) applyResets(r *http.Request, h http.Header) {
	p.applyEach(r, h, headerReset, (*core.Admission).Reset)
}

// applySettlements is called when the answer has ended. The last report for a policy stands.
func (p *Proxy) applySettlements(r *http.Request, response *http.Response) {
	p.applyEach(r, response.Header, headerSettle, settle)
	p.applyEach(r, response.Trailer, headerSettle, settle)
}

func (p *Proxy) applyEach(r *http.Request, h http.Header, name string, apply func(*core.Admission, string) error) {
	for _, line := range h[name] {
		for item := range strings.SplitSeq(line, ",") {
			item = strings.TrimSpace(item)
			if item == "" {
				continue
			}
			if err := apply(httplimit.From(r), item); err != nil {
				p.badReports.Warn(p.logger, "penstock: an upstream's report had no effect",
					"upstream", callOf(r).upstream.origin(), "header", name, "error", err)
			}
		}
	}
}

func settle(admission *core.Admission, item string) error {
	policy, number, _ := strings.Cut(item, "=")
	cost, err := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
	if err != nil {
		return fmt.Errorf("%.100q is not a policy and a whole number, such as tokens=900", item)
	}
	return admission.Settle(strings.TrimSpace(policy), cost)
}
