package conformance

import (
	"fmt"
	"strconv"
	"strings"
)

// These write the pieces of a policy file. Each of more is a line of the block.

func block(head string, lines ...string) string {
	return head + " {\n" + strings.Join(lines, "\n") + "\n}"
}

func policy(name, algorithm string, limit int, more ...string) string {
	return block(fmt.Sprintf("policy %q", name), append(more, fmt.Sprintf("algorithm = %q\nlimit = %d", algorithm, limit))...)
}

func fixed(name string, limit int, window string, more ...string) string {
	return policy(name, "fixed_window", limit, append(more, fmt.Sprintf("window = %q", window))...)
}

func calendar(name string, limit int, period, zone string, more ...string) string {
	return policy(name, "fixed_window", limit, append(more, fmt.Sprintf("calendar = %q\ntimezone = %q", period, zone))...)
}

func sliding(name string, limit int, window string, segments int, more ...string) string {
	return policy(name, "sliding_window", limit, append(more, fmt.Sprintf("window = %q\nsegments = %d", window, segments))...)
}

func bucket(name string, limit, refill int, period string, more ...string) string {
	return policy(name, "token_bucket", limit, append(more, fmt.Sprintf("refill = %d\nperiod = %q", refill, period))...)
}

// atOnce is a concurrency limit that all callers share.
func atOnce(name string, limit int, more ...string) string {
	return policy(name, "concurrency", limit, append(more, "key = everyone")...)
}

func queue(limit int, more ...string) string {
	return block("queue", append(more, "limit = "+strconv.Itoa(limit))...)
}

func tier(name, when string, more ...string) string {
	return block(fmt.Sprintf("tier %q", name), append(more, "when = "+when)...)
}

func references(policies []string) string {
	names := make([]string, len(policies))
	for i, name := range policies {
		names[i] = "policy." + name
	}
	return "[" + strings.Join(names, ", ") + "]"
}

func route(pattern string, policies ...string) string {
	return block(fmt.Sprintf("route %q", pattern), "policies = "+references(policies))
}

func everywhere(policies ...string) string { return route("/*", policies...) }

func exempt(pattern string) string { return block(fmt.Sprintf("route %q", pattern), "exempt = true") }

func global(policies ...string) string { return "global = " + references(policies) }
