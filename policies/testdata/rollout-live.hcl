# rollout.hcl after its candidate has taken over.

policy "api_next" {
  algorithm = "sliding_window"
  limit     = 300
  window    = "1m"
}

route "/api/*" { policies = [policy.api_next] }
