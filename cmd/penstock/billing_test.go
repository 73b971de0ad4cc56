package main

import "testing"

func TestExplainAPaidAPI(t *testing.T) {
	explain := func(args ...string) outcome {
		return penstock(t, "", append([]string{"explain", "../../policies/billing.hcl"}, args...)...)
	}
	explain().is(0, "and an overage of 5000", `periods start on the day and time of claim("billing_start")`,
		"notifies at 80% and 100% of the limit", `then number(claim("rate")`, "free: only a banned key is refused")
	explain("/v1/items", "--claim", "org=acme", "--claim", "plan=pro", "--claim", "rate=7", "--claim", "billing_start=2026-06-15T09:00:00Z").
		is(0, "10000 per calendar month (UTC) and an overage of 5000", "-15T09:00:00Z to ", "a burst of 7, then 7 per minute")
	explain("/v1/items", "--claim", "plan=pro", "--claim", "billing_start=2026-06-15", "--json").is(0, `"overage": 5000`, `-15T00:00:00Z"`)
	explain("/v1/usage", "--claim", "billing_start=soon").is(0, "nothing is counted", "anchor cannot be read", "-01T00:00:00Z to ")
}
