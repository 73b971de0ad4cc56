package dsl

import (
	"math"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/penstock-go/penstock/core"
)

func (d *decoder) decodeTop(files []*hclsyntax.Body) {
	top := &block{decoder: d, attributes: hclsyntax.Attributes{}}
	for _, file := range files {
		top.take(file, "")
	}
	policies := top.each("policy", "name")
	for _, policy := range policies {
		d.policies = append(d.policies, policy.label)
	}
	top.decodeLocals()

	enabled := top.get("enabled")
	d.Config = core.Config{
		Disabled:       enabled.isSet() && !enabled.boolean(),
		Global:         each(top.get("global"), field.policyName),
		ExemptWhen:     top.get("exempt_when").expression(boolean),
		TrustedProxies: each(top.get("trusted_proxies"), field.nonEmptyText),
		TrustedHops:    int(min(top.get("trusted_hops").integer(), math.MaxInt32)),
		ClientIPHeader: top.get("client_ip_header").nonEmptyText(),
		IPv6Prefix:     top.get("ipv6_prefix").smallCount(),
		Headers:        choose(top.get("headers"), core.XRateLimit, core.IETF12, core.IETF10, core.NoHeaders),
		MaxBody:        top.get("max_body").count(),
		CORSOrigins:    each(top.get("cors_origins"), field.nonEmptyText),
		Reject:         top.decodeReject(),
	}
	for _, policy := range policies {
		d.Config.Policies = append(d.Config.Policies, policy.decodePolicy())
	}
	for _, route := range top.each("route", "pattern") {
		d.Config.Routes = append(d.Config.Routes, route.decodeRoute())
	}
}

// decodeLocals evaluates them all, so that one that is not used yet is checked too.
func (b *block) decodeLocals() {
	var all []*local
	for _, child := range b.children["locals"] {
		b.refuseLabels(child, "locals")
		for _, inner := range child.Body.Blocks {
			b.report.Add(inner.TypeRange, "Misplaced block", "locals holds only values, each written as name = value.")
		}
		for _, attribute := range inFileOrder(child.Body.Attributes) {
			if first := b.locals[attribute.Name]; first != nil {
				b.duplicate("local."+attribute.Name, attribute.NameRange, first.NameRange)
				continue
			}
			l := &local{Attribute: attribute}
			b.locals[attribute.Name] = l
			all = append(all, l)
		}
	}
	for _, l := range all {
		b.resolve(l, l.NameRange)
	}
}

func (b *block) decodeRoute() core.Route {
	exempt := b.get("exempt")
	route := core.Route{
		Pattern:  b.label,
		Policies: each(b.get("policies"), field.policyName),
		Exempt:   exempt.boolean(),
		Inherit:  b.get("inherit").boolean(),
		Cost:     b.get("cost").quantity(),
		MaxBody:  b.get("max_body").count(),
	}
	if !route.Exempt && !b.has("policies") && !b.has("max_body") && !b.failed[b.fieldOf("exempt")] {
		b.fail("policies", b.at, "Route without policies", "Say what applies here: policies = [policy.name], or exempt = true.")
	}
	if b.failed[b.fieldOf("policies")] {
		b.failed[b.fieldOf("cost")] = true // it would seem to have no policy to apply to
	}
	return route
}
