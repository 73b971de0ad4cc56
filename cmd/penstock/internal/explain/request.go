package explain

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/core"
	"github.com/penstock-go/penstock/dsl/scenario"
)

// requestReport is core's Explanation, with the words for it.
type requestReport struct {
	Request string `json:"request"`
	Client  string `json:"client"`
	User    string `json:"user,omitempty"`
	// Limited says that some policy could refuse the request.
	Limited bool `json:"limited"`
	// FailStatus is the answer to a body that cannot be trusted.
	FailStatus int             `json:"fail_status,omitempty"`
	Notes      []string        `json:"notes"`
	Routes     []requestRoute  `json:"routes"`
	Policies   []requestPolicy `json:"policies"`
}

type requestRoute struct {
	Pattern    string `json:"pattern"`
	Strict     bool   `json:"strict"`
	Exempt     bool   `json:"exempt"`
	ReplacedBy string `json:"replaced_by,omitempty"`
}

type requestPolicy struct {
	Name    string    `json:"name"`
	Routes  []string  `json:"routes"`
	Global  bool      `json:"global"`
	Mode    core.Mode `json:"mode"`
	Counted bool      `json:"counted"`
	// Skipped is why the policy does not count the request.
	Skipped string `json:"skipped,omitempty"`
	Tier    string `json:"tier,omitempty"`
	*charge

	file filePolicy
}

// charge is what a policy that counts the request takes, and from whose budget.
type charge struct {
	Rate    string `json:"rate"`
	Limit   int64  `json:"limit"`
	Refill  int64  `json:"refill,omitempty"`
	Overage int64  `json:"overage,omitempty"`
	Cost    int64  `json:"cost"`
	// PeriodStart and PeriodEnd are set if the policy has an anchor.
	PeriodStart time.Time `json:"period_start,omitzero"`
	PeriodEnd   time.Time `json:"period_end,omitzero"`
	Key         []keyPart `json:"key"`
	Notes       []string  `json:"notes"`
}

type keyPart struct {
	Source string `json:"source"`
	Text   string `json:"text"`
}

func describeRequest(engine *core.Engine, file *fileReport, request *scenario.Request) *requestReport {
	why := engine.Explain(request)
	path, _ := request.Path()
	r := &requestReport{
		Request: strings.TrimSuffix(request.Method()+" "+path+"?"+request.Query(), "?"), Client: "a unix socket", User: request.Caller.User,
		FailStatus: why.FailStatus, Notes: requestNotes(why, file, request), Routes: []requestRoute{}, Policies: []requestPolicy{},
	}
	if why.Client.IsValid() {
		r.Client = why.Client.String()
	}
	for _, route := range why.Routes {
		r.Routes = append(r.Routes, requestRoute(route))
	}
	for _, policy := range why.Policies {
		i := slices.IndexFunc(file.Policies, func(p filePolicy) bool { return p.Name == policy.Name })
		p := describePolicy(policy, file.Policies[i], why)
		r.Policies = append(r.Policies, p)
		r.Limited = r.Limited || (p.Counted && p.Mode == core.Enforce)
	}
	return r
}

func requestNotes(why core.Explanation, file *fileReport, request *scenario.Request) []string {
	notes := []string{}
	if peer, _ := request.Peer(); peer == why.Client && file.TrustedHops == 0 && request.Headers.Get(file.ClientIPHeader) != "" {
		notes = append(notes, file.ClientIPHeader+" did not change the address. It is believed only from a peer (--ip) in trusted_proxies.")
	}
	switch {
	case why.Disabled:
		notes = append(notes, "The file says enabled = false.")
	case why.ExemptWhen:
		notes = append(notes, "exempt_when frees it from every policy, as "+file.ExemptWhen+".")
	case why.GlobalWaived:
		notes = append(notes, "The exempt route frees it from global too: "+strings.Join(file.Global, ", ")+".")
	case why.FailStatus != 0:
		notes = append(notes, fmt.Sprintf("It is answered with %d %s. %s", why.FailStatus, http.StatusText(why.FailStatus), why.FailDetail))
	}
	return notes
}

func describePolicy(why core.PolicyExplanation, file filePolicy, whole core.Explanation) requestPolicy {
	p := requestPolicy{Name: why.Name, Routes: list(why.Routes), Global: why.Global, Mode: why.Mode, Tier: why.Tier, file: file}
	switch {
	case whole.Disabled:
		p.Skipped = "enabled = false"
	case why.Mode == core.Off:
		p.Skipped = `mode = "off"`
	case whole.FailStatus != 0:
		p.Skipped = fmt.Sprintf("the request is answered with %d first", whole.FailStatus)
	case why.RuledOut:
		p.Skipped = "it applies only when " + file.source.When.String()
	case why.TierExempt:
		p.Skipped = "the tier is exempt"
	case !why.Counted:
		p.Skipped = "a shadow policy passes over a request that cannot be read safely"
	default:
		p.Counted = true
		p.charge = &charge{
			Rate:  rate(file.source.Algorithm, numbers{digits(why.Limit), digits(why.Refill), digits(why.Overage)}),
			Limit: why.Limit, Refill: why.Refill, Overage: why.Overage, Cost: why.Cost,
			PeriodStart: why.PeriodStart, PeriodEnd: why.PeriodEnd, Key: []keyPart{}, Notes: file.Notes,
		}
		if why.BadAnchor {
			p.Notes = append(list(p.Notes), "this request's anchor cannot be read, so the calendar's own start is used")
		}
		for _, part := range why.Key {
			p.Key = append(p.Key, keyPart(part))
		}
	}
	return p
}

func (r *requestReport) print(w io.Writer) error {
	out := newPage(w)
	caller := r.Client
	if r.User != "" {
		caller = fmt.Sprintf("the user %q at %s", r.User, r.Client)
	}
	out.heading(r.Request + " from " + caller)
	for _, note := range r.Notes {
		out.row(note)
	}
	if !r.Limited && r.FailStatus == 0 {
		out.row("No policy limits this request.")
	}
	out.gap()
	out.heading("Routes")
	for _, route := range r.Routes {
		out.row(route.Pattern, route.words())
	}
	if len(r.Routes) == 0 {
		out.row("none matches")
	}
	for _, p := range r.Policies {
		out.gap()
		p.print(out)
	}
	return out.Flush()
}

func (r requestRoute) words() string {
	switch {
	case r.ReplacedBy != "":
		return "replaced by the narrower " + r.ReplacedBy
	case r.Exempt && !r.Strict:
		return "does not exempt: that needs the exact spelling of its path and method"
	case r.Exempt:
		return "exempt"
	case !r.Strict:
		return "applies, but replaces nothing: that needs the exact spelling of its path and method"
	}
	return "applies"
}

func (p requestPolicy) print(out page) {
	out.heading("Policy " + p.Name)
	boundBy := p.Routes
	if p.Global {
		boundBy = append(list(boundBy), "global")
	}
	out.row("bound by", strings.Join(boundBy, ", "))
	for _, tier := range p.file.Tiers {
		if tier.Name == p.Tier {
			out.row("tier", tier.Name+", as "+tier.When)
			break
		} else if p.Counted || p.Tier != "" {
			out.row("tier", "not "+tier.Name+", which needs "+tier.When)
		}
	}
	if !p.Counted {
		out.row("skipped", p.Skipped)
		return
	}
	out.row("limit", p.Rate)
	if !p.PeriodEnd.IsZero() {
		out.row("period", "from "+p.PeriodStart.Format(time.RFC3339)+" to "+p.PeriodEnd.Format(time.RFC3339))
	}
	out.row("key", p.keyWords())
	switch {
	case p.Cost == 0:
		out.row("cost", "0: nothing is counted, and only a banned key is refused")
	case p.Cost > p.Limit+p.Overage:
		out.row("cost", fmt.Sprintf("%d, which is over the whole limit and never fits", p.Cost))
	case p.Cost != 1:
		out.row("cost", digits(p.Cost))
	}
	for _, note := range p.Notes {
		out.row("note", note)
	}
}

func (p requestPolicy) keyWords() string {
	var sources, parts []string
	for _, part := range p.Key {
		sources = append(sources, part.Source)
		parts = append(parts, fmt.Sprintf("%s = %q", part.Source, part.Text))
	}
	words := cmp.Or(strings.Join(parts, ", "), "everyone: one budget for all callers")
	if len(parts) > 0 && strings.Trim(p.file.Key, "[]") != strings.Join(sources, ", ") {
		words += ", from " + p.file.Key
		if slices.Contains(sources, core.IP().String()) {
			words += "; ip stands in for what is empty"
		}
	}
	return words
}
