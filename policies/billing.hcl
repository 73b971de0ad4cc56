# A paid API. Open this file with core.WithStore, as a restart would wipe the
# month, and mount the middleware with WithIdentity. The claims come from the
# customer's record: org, plan, billing_start, and quota or rate for a contract.

locals {
  pro  = claim("plan") == "pro"
  rate = number(claim("rate"), local.pro ? 600 : 60)
}

# The calls that the invoice is for. Each month starts on the day of signing up.
policy "calls" {
  algorithm = "fixed_window"
  calendar  = "month"
  anchor    = claim("billing_start")
  key       = claim("org")
  limit     = 1000
  notify    = [80, 100]

  # The customer does not pay for the server's errors.
  count_status = ["2xx", "3xx", "4xx"]
  advertise    = true

  # A paying customer is billed for the excess, and is not cut off at once.
  tier "pro" {
    when    = local.pro
    limit   = number(claim("quota"), 10000)
    overage = 5000
  }
}

# A model's tokens. The handler reports the real number with Settle.
policy "tokens" {
  algorithm = "fixed_window"
  calendar  = "month"
  anchor    = claim("billing_start")
  key       = claim("org")
  limit     = local.pro ? 1000000 : 20000
  overage   = local.pro ? 500000 : 0
  notify    = [80, 100]
  estimate  = number(body("max_tokens"), 1000) + 500
}

# Keeps a runaway script from using up the month in an afternoon.
policy "rate" {
  algorithm = "token_bucket"
  key       = claim("org")
  limit     = local.rate
  refill    = local.rate
  period    = "1m"
}

global = [policy.rate]

route "/v1/*" { policies = [policy.calls] }

route "POST /v1/chat" {
  policies = [policy.tokens]
  inherit  = true # a chat is a call too
}

# The usage page is free, so it works when the quota is used up.
route "GET /v1/usage" {
  policies = [policy.calls]
  cost     = 0
}
