package proxy

import (
	"context"
	"net/http"
	"time"

	httplimit "github.com/penstock-go/penstock/adapters/stdlib"
	"github.com/penstock-go/penstock/cmd/penstock/internal/gateway/llm"
)

// usageWait is how long a model's answer is still read after its caller has left. The usage
// comes just after the last word, and a caller must not escape it by hanging up in between.
const usageWait = time.Second

// metering settles one request from the usage in a language model's answer.
type metering struct {
	llm.Meter
	// estimates has each policy of Config.SettleLLM that counts the request, and what it has reserved.
	estimates map[string]int64
}

// meteringFor returns nil if no policy of Config.SettleLLM counts the request.
func (p *Proxy) meteringFor(r *http.Request) *metering {
	var m *metering
	for _, policy := range p.config.SettleLLM {
		estimate, err := httplimit.From(r).Estimate(policy)
		if err != nil {
			continue
		}
		if m == nil {
			m = &metering{estimates: make(map[string]int64)}
		}
		m.estimates[policy] = estimate
	}
	return m
}

// outlasting returns a context that ends usageWait after the caller's does.
func outlasting(caller context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(caller))
	stop := context.AfterFunc(caller, func() { time.AfterFunc(usageWait, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}

func (p *Proxy) settleUsage(r *http.Request, response *http.Response, m *metering) {
	tokens, final := m.Tokens()
	if tokens == 0 {
		if final && response.StatusCode == http.StatusOK {
			p.noUsage.Warn(p.logger, "penstock: an answer had no usage, so its estimate stands", "upstream", callOf(r).upstream.origin(),
				"content_type", response.Header.Get("Content-Type"), "content_encoding", response.Header.Get("Content-Encoding"))
		}
		return
	}
	for policy, estimate := range m.estimates {
		cost := tokens
		if !final {
			cost = max(tokens, estimate) // what was used after the last count is not known
		}
		if err := httplimit.From(r).Settle(policy, cost); err != nil {
			p.badReports.Warn(p.logger, "penstock: --settle-llm had no effect", "error", err)
		}
	}
}
