package gateway

import (
	"fmt"
	"io"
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

func dropReports(h http.Header) {
	delete(h, headerSettle)
	delete(h, headerReset)
}

// takeReports acts on a response's reports, now and after its body, and hides them from the caller.
func (p *proxy) takeReports(response *http.Response) {
	p.applyReports(response.Request, response.Header)
	dropReports(response.Trailer) // so far only announced
	mayHaveTrailers := response.ContentLength < 0 || response.ProtoMajor > 1
	if mayHaveTrailers && response.StatusCode != http.StatusSwitchingProtocols {
		response.Body = &reportingBody{response.Body, p, response}
	}
}

// reportingBody is closed by the proxy after the trailers have arrived, and before it copies them.
type reportingBody struct {
	io.ReadCloser
	proxy    *proxy
	response *http.Response
}

func (b *reportingBody) Close() error {
	err := b.ReadCloser.Close()
	b.proxy.applyReports(b.response.Request, b.response.Trailer)
	return err
}

func (p *proxy) applyReports(r *http.Request, h http.Header) {
	p.applyEach(r, h, headerSettle, settle)
	p.applyEach(r, h, headerReset, (*core.Admission).Reset)
	dropReports(h)
}

func (p *proxy) applyEach(r *http.Request, h http.Header, name string, apply func(*core.Admission, string) error) {
	for _, line := range h[name] {
		for item := range strings.SplitSeq(line, ",") {
			if item = strings.TrimSpace(item); item == "" {
				continue
			}
			if err := apply(httplimit.From(r), item); err != nil {
				p.badReports.warn(p.logger, "penstock: an upstream's report had no effect",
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
