//go:build soak

package soak

import (
	"fmt"
	"os"
	"time"
)

// Each reload changes a limit, a queue's order, and the key of a policy that has waiters.
const policies = `
locals {
  odd     = %t
  quota   = %d
  overage = %d
  anchor  = %q
}

trusted_proxies = ["loopback"]
global          = [policy.flood]

policy "flood" {
  algorithm   = "sliding_window"
  limit       = 50
  window      = "2s"
  before_auth = true
  scope       = "instance"
}
policy "work" {
  algorithm = "concurrency"
  limit     = local.odd ? 2 : 3
  key       = everyone
  queue {
    limit    = 4
    timeout  = "500ms"
    share_by = coalesce(user, ip)
    weight   = user == "user0" ? 3 : 1
    priority = route == "/paced" ? 1 : 0
  }
}
policy "local" {
  algorithm = "concurrency"
  limit     = 1
  key       = everyone
  scope     = "instance"
  queue {
    limit   = 2
    order   = local.odd ? "newest_first" : "oldest_first"
    timeout = "500ms"
  }
}
policy "paced" {
  algorithm = "token_bucket"
  limit     = 2
  refill    = 5
  period    = "1s"
  key       = everyone
  queue {
    limit   = 3
    timeout = "1s"
  }
}
policy "login" {
  algorithm    = "fixed_window"
  limit        = 2
  window       = "2s"
  key          = [ip, fold(body("email"))]
  count_status = [401]
  ban          = ["1s", "2s"]
}
policy "tokens" {
  algorithm = "sliding_window"
  limit     = 20
  window    = "2s"
  estimate  = 10
  notify    = [50]
}
policy "afresh" {
  algorithm = "fixed_window"
  limit     = 1
  window    = "500ms"
  key       = %s
  queue {
    limit   = 2
    timeout = "1s"
  }
}
policy "failures" {
  algorithm    = "sliding_window"
  limit        = 8
  window       = "2s"
  key          = ip
  count_status = ["4xx"]
  reserve      = false
}
policy "monthly" {
  algorithm = "fixed_window"
  calendar  = "month"
  anchor    = local.anchor
  when      = user != ""
  key       = user
  limit     = local.quota
  overage   = local.overage
  notify    = [50, 100]
}
policy "database" {
  algorithm = "concurrency"
  limit     = local.odd ? 2 : 3
  key       = everyone
  adaptive {}
}

route "/work/*" { policies = [policy.work] }
route "/local/*" { policies = [policy.local] }
route "/paced" { policies = [policy.paced, policy.work] }
route "/login" { policies = [policy.login, policy.failures] }
route "/chat" { policies = [policy.tokens] }
route "/afresh" { policies = [policy.afresh, policy.local] }
route "/database/*" { policies = [policy.database] }
route "/quota" { policies = [policy.monthly] }
route "/usage" {
  policies = [policy.monthly, policy.tokens]
  cost     = 0
}
`

// anchor starts the month of the policy "monthly" so that it cannot end during the run.
var anchor = time.Now().Add(-time.Hour).Format(time.RFC3339)

func (s *soak) rewritePolicies() {
	s.rewrites++
	text := fmt.Sprintf(policies, s.rewrites%2 == 1, quota(), overage, anchor, []string{"everyone", "method"}[s.rewrites%2])
	must(s.t, os.WriteFile(s.policyFile+".new", []byte(text), 0o600))
	must(s.t, os.Rename(s.policyFile+".new", s.policyFile))
}
