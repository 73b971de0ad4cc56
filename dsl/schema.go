package dsl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/dsl/internal/syntax"
)

// schema lists what may stand in one kind of block.
type schema struct {
	place              string
	attributes, blocks []string
}

// schemas are by block type; "" is the file.
var schemas = map[string]schema{
	"": {
		"at the top level",
		[]string{"enabled", "global", "exempt_when", "trusted_proxies", "trusted_hops", "client_ip_header", "ipv6_prefix", "headers", "max_body", "cors_origins"},
		[]string{"policy", "route", "reject", "locals"},
	},
	"policy": {
		"in a policy",
		[]string{
			"algorithm", "limit", "window", "calendar", "timezone", "segments", "refill", "period", "key", "ipv6_prefix", "when", "cost", "estimate",
			"count_status", "reserve", "ban", "advertise", "mode", "before_auth", "scope", "on_store_error", "max_keys", "preflights", "previously",
			"anchor", "overage", "notify",
		},
		[]string{"queue", "adaptive", "tier", "reject"},
	},
	"route":    {"in a route", []string{"policies", "exempt", "inherit", "cost", "max_body"}, nil},
	"tier":     {"in a tier", []string{"when", "limit", "refill", "overage", "exempt"}, nil},
	"adaptive": {"in an adaptive block", []string{"min"}, nil},
	"queue":    {"in a queue block", []string{"limit", "order", "timeout", "share_by", "weight", "priority"}, nil},
	"reject":   {"in a reject block", []string{"status", "content_type", "body", "headers"}, nil},
}

// labels has an example for each block that takes one.
var labels = map[string]string{"policy": "api", "route": "GET /api/*", "tier": "premium"}

// synonyms are what other limiters call our attributes and blocks, folded.
var synonyms = map[string]string{
	"permitlimit": "limit", "tokenlimit": "limit", "burst": "limit", "capacity": "limit", "max": "limit", "rate": "limit", "requests": "limit",
	"segmentsperwindow": "segments", "tokensperperiod": "refill", "replenishmentperiod": "period", "duration": "window", "interval": "window",
	"queuelimit": "queue", "queueprocessingorder": "queue", "type": "algorithm", "partition": "key", "partitionby": "key",
	"policy": "policies", "statuscode": "status",
}

// explain says why name cannot stand in a block of the given type, and returns what it may be a slip for.
func explain(name string, isBlock bool, in string) (summary, detail, meant string) {
	here := schemas[in]
	switch {
	case isBlock && slices.Contains(here.attributes, name):
		return "Attribute written as a block", fmt.Sprintf("Write %s = ... with an equals sign.", name), name
	case slices.Contains(here.blocks, name):
		return "Block written as an attribute", fmt.Sprintf("Write %s { ... }, without an equals sign.", header(name)), name
	case name == "scenario":
		return "Misplaced block", "A scenario belongs in a file whose name ends in .test.hcl, which penstock test runs.", ""
	}
	kind, known := "attribute", slices.Concat(here.attributes, here.blocks)
	if isBlock {
		kind = "block"
	}
	if synonym := synonyms[syntax.Fold(name)]; slices.Contains(known, synonym) && !isBlock {
		return "Unknown attribute", fmt.Sprintf("There is no attribute %q %s. Did you mean %q?", name, here.place, synonym), synonym
	}
	if places := placesOf(name); places != nil {
		return "Misplaced " + kind, fmt.Sprintf("%s belongs %s, not %s.", name, strings.Join(places, " or "), here.place), ""
	}
	detail = fmt.Sprintf("There is no %s %q %s.", kind, name, here.place)
	meant = syntax.Nearest(name, known)
	if meant != "" {
		return "Unknown " + kind, fmt.Sprintf("%s Did you mean %q?", detail, meant), meant
	}
	return "Unknown " + kind, fmt.Sprintf("%s Choose from %s.", detail, strings.Join(known, ", ")), ""
}

func placesOf(name string) (places []string) {
	for _, s := range schemas {
		if slices.Contains(s.attributes, name) || slices.Contains(s.blocks, name) {
			places = append(places, s.place)
		}
	}
	slices.Sort(places)
	return places
}

// header is an example of how a block starts.
func header(kind string) string {
	if label, ok := labels[kind]; ok {
		return fmt.Sprintf("%s %q", kind, label)
	}
	return kind
}
