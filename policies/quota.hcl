# Quotas that follow the calendar, as an invoice does. A restart would wipe a
# month's count, so open this file with core.WithStore (or, to try it out,
# core.InMemory), and mount the middleware with WithIdentity.

locals {
  # Days begin at midnight here, also when the clocks change.
  timezone = "America/New_York"
}

policy "monthly" {
  algorithm = "fixed_window"
  limit     = 10000
  calendar  = "month"
  timezone  = local.timezone
  key       = user

  # The customer does not pay for the server's errors.
  count_status = ["2xx", "3xx", "4xx"]
  advertise    = true

  tier "premium" {
    when  = claim("plan") == "premium"
    limit = 1000000
  }
}

# Keeps a runaway script from using up the month in an afternoon.
policy "daily" {
  algorithm = "fixed_window"
  limit     = 1000
  calendar  = "day"
  timezone  = local.timezone
  key       = user

  tier "premium" {
    when  = claim("plan") == "premium"
    limit = 100000
  }
}

# The usage page has to work when the quota is used up, so it has its own limit.
policy "usage_page" {
  algorithm = "fixed_window"
  limit     = 60
  window    = "1m"
}

route "/api/*" { policies = [policy.monthly, policy.daily] }

# penstock:allow dropped-policy
route "GET /api/usage" { policies = [policy.usage_page] }
