package explain

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/core"
)

// fileReport is a whole config in plain words.
type fileReport struct {
	Enabled        bool         `json:"enabled"`
	Global         []string     `json:"global"`
	ExemptWhen     string       `json:"exempt_when,omitempty"`
	TrustedProxies []string     `json:"trusted_proxies"`
	TrustedHops    int          `json:"trusted_hops,omitempty"`
	ClientIPHeader string       `json:"client_ip_header"`
	Policies       []filePolicy `json:"policies"`
	Routes         []fileRoute  `json:"routes"`
}

type filePolicy struct {
	Name  string     `json:"name"`
	Rate  string     `json:"rate"`
	Key   string     `json:"key"`
	Bound bool       `json:"bound"`
	Tiers []fileTier `json:"tiers,omitempty"`
	Notes []string   `json:"notes"`

	source core.Policy
}

type fileTier struct {
	Name string `json:"name"`
	When string `json:"when"`
	Rate string `json:"rate"`
}

type fileRoute struct {
	Pattern  string   `json:"pattern"`
	Policies []string `json:"policies"`
	Exempt   bool     `json:"exempt"`
	Inherit  bool     `json:"inherit"`
	Cost     string   `json:"cost,omitempty"`
	MaxBody  int64    `json:"max_body,omitempty"`
}

func describeFile(engine *core.Engine) (*fileReport, error) {
	cfg := engine.Config()
	r := &fileReport{
		Enabled: !cfg.Disabled, Global: list(cfg.Global), ExemptWhen: cfg.ExemptWhen.String(), Routes: []fileRoute{},
		TrustedProxies: list(cfg.TrustedProxies), TrustedHops: cfg.TrustedHops, ClientIPHeader: cmp.Or(cfg.ClientIPHeader, "X-Forwarded-For"),
	}
	bound := make(map[string]bool)
	for _, route := range cfg.Routes {
		inherits := route.Inherit || (route.MaxBody > 0 && route.Policies == nil)
		r.Routes = append(r.Routes, fileRoute{route.Pattern, list(route.Policies), route.Exempt, inherits, route.Cost.String(), route.MaxBody})
		for _, name := range route.Policies {
			bound[name] = true
		}
	}
	for _, source := range cfg.Policies {
		info, err := engine.PolicyInfo(source.Name)
		if err != nil {
			return nil, err
		}
		p := filePolicy{
			Name: source.Name, Rate: rate(source.Algorithm, policyNumbers(source)), Key: info.Key.String(),
			Bound: bound[source.Name] || slices.Contains(cfg.Global, source.Name), Notes: notes(source), source: source,
		}
		for _, tier := range source.Tiers {
			t := fileTier{tier.Name, tier.When.String(), "exempt"}
			if !tier.Exempt {
				t.Rate = rate(source.Algorithm, tierNumbers(source, tier))
			}
			p.Tiers = append(p.Tiers, t)
		}
		r.Policies = append(r.Policies, p)
	}
	return r, nil
}

// list keeps null out of the JSON.
func list(items []string) []string { return append([]string{}, items...) }

func (r *fileReport) print(w io.Writer) error {
	out := newPage(w)
	if !r.Enabled {
		out.heading("The file says enabled = false, so none of this is enforced.")
		out.gap()
	}
	out.heading("Policies")
	for _, p := range r.Policies {
		out.row(p.Name, p.Rate+", "+whose(p.Key))
		for _, t := range p.Tiers {
			out.row("", fmt.Sprintf("  tier %s, when %s: %s", t.Name, t.When, t.Rate))
		}
		for _, note := range p.Notes {
			out.row("", "  "+note)
		}
		if !p.Bound {
			out.row("", "  bound to no request")
		}
	}
	out.gap()
	out.heading("Routes (the narrower replaces the broader)")
	if len(r.Global) > 0 {
		out.row("every request", strings.Join(r.Global, ", ")+" (global, on top of any route)")
	}
	for _, route := range r.Routes {
		out.row(route.Pattern, route.words())
	}
	if len(r.Global)+len(r.Routes) == 0 {
		out.row("none, so no request is limited")
	}
	out.gap()
	out.heading("Callers")
	out.row("ip", r.addressWords())
	if r.ExemptWhen != "" {
		out.row("exempt", "when "+r.ExemptWhen)
	}
	return out.Flush()
}

func (r *fileReport) addressWords() string {
	if len(r.TrustedProxies) == 0 && r.TrustedHops == 0 {
		return "the socket's peer; no proxy is trusted"
	}
	words := "read from " + r.ClientIPHeader
	if r.TrustedHops > 0 {
		words += fmt.Sprintf(" (entry %d from the right)", r.TrustedHops)
	}
	if len(r.TrustedProxies) > 0 {
		words += " if the peer is " + strings.Join(r.TrustedProxies, " or ") + ", or else the peer"
	}
	return words
}

func whose(key string) string {
	switch key {
	case core.Everyone().String():
		return "shared by everyone"
	case core.Coalesce(core.User(), core.IP()).String():
		return "for each user, or else each ip"
	}
	return "for each " + key
}

func (r fileRoute) words() string {
	if r.Exempt {
		return "exempt"
	}
	words := cmp.Or(strings.Join(r.Policies, ", "), "no policy of its own")
	if r.Cost == "0" {
		words += ", free: only a banned key is refused"
	} else if r.Cost != "" {
		words += ", at a cost of " + r.Cost
	}
	if r.Inherit {
		words += ", and the broader route's policies"
	}
	if r.MaxBody > 0 {
		words += fmt.Sprintf("; reads a body of up to %d bytes", r.MaxBody)
	}
	return words
}
