package diff

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/penstock-go/penstock/core"
)

// change is one difference, in words.
type change struct {
	// Subject is a block, such as `policy "api"`, or "settings" for the top of the file.
	Subject string `json:"subject"`
	Text    string `json:"text"`
}

// block is a policy, a route or the top of a file.
type block struct {
	subject string
	// former is the subject that a renamed policy had, or "".
	former     string
	attributes attributes
}

func blocksOf(cfg core.Config) []block {
	policies, routes := cfg.Policies, cfg.Routes
	enabled := !cfg.Disabled
	cfg.Policies, cfg.Routes, cfg.Disabled = nil, nil, false
	blocks := []block{{subject: "settings", attributes: attributesOf(cfg)}}
	blocks[0].attributes["enabled"] = strconv.FormatBool(enabled)
	for _, policy := range policies {
		b := block{subject: fmt.Sprintf("policy %q", policy.Name)}
		if policy.Previously != "" {
			b.former = fmt.Sprintf("policy %q", policy.Previously)
		}
		policy.Previously = ""
		b.attributes = attributesOf(policy)
		blocks = append(blocks, b)
	}
	for _, route := range routes {
		blocks = append(blocks, block{subject: fmt.Sprintf("route %q", route.Pattern), attributes: attributesOf(route)})
	}
	return blocks
}

// changes lists the differences in the order of the new file, and then what it has dropped.
func changes(old, next core.Config) (all []change) {
	oldBlocks := blocksOf(old)
	unmatched := make(map[string]block, len(oldBlocks))
	for _, b := range oldBlocks {
		unmatched[b.subject] = b
	}
	for _, b := range blocksOf(next) {
		var texts []string
		before, found := unmatched[b.former]
		if found {
			texts = append(texts, "is the new name of "+b.former)
		} else {
			before, found = unmatched[b.subject]
		}
		if !found {
			texts = append(texts, "is new")
		}
		delete(unmatched, before.subject)
		for _, text := range append(texts, differences(before.attributes, b.attributes)...) {
			all = append(all, change{b.subject, text})
		}
	}
	for _, b := range oldBlocks {
		if _, dropped := unmatched[b.subject]; dropped {
			all = append(all, change{b.subject, "is removed"})
		}
	}
	return all
}

func differences(old, next attributes) (texts []string) {
	both := attributes{}
	maps.Copy(both, old)
	maps.Copy(both, next)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		before, after := shorten(old[name]), shorten(next[name])
		switch {
		case old[name] == next[name]:
		case before == "":
			texts = append(texts, fmt.Sprintf("%s is set to %s", name, after))
		case after == "":
			texts = append(texts, fmt.Sprintf("%s is no longer set; it was %s", name, before))
		case name == "key":
			texts = append(texts, fmt.Sprintf("key changes from %s to %s; only callers whose key comes out the same keep their count", before, after))
		default:
			texts = append(texts, fmt.Sprintf("%s changes from %s to %s", name, before, after))
		}
	}
	return texts
}

// shorten cuts a value such as a list of ten thousand addresses.
func shorten(value string) string {
	const longest = 200
	if runes := []rune(value); len(runes) > longest {
		return fmt.Sprintf("%s… (%d characters)", string(runes[:longest]), len(runes))
	}
	return value
}
