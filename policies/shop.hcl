# A small shop, with one policy for each kind of endpoint. A caller is the
# signed-in user, or else the client's address.

# The catalogue: past 10 a minute, refuse at once.
policy "products" {
  algorithm = "fixed_window"
  limit     = 10
  window    = "1m"
}

# An order is worth waiting for: two may wait for the next window.
policy "orders" {
  algorithm = "fixed_window"
  limit     = 50
  window    = "1m"

  queue {
    limit = 2
  }
}

# Payments are slow, so limit how many of a caller's run at once.
policy "payments" {
  algorithm = "concurrency"
  limit     = 5
  key       = coalesce(user, ip)

  queue {
    limit = 2
  }
}

# A sliding window allows no double burst where two windows meet.
policy "search" {
  algorithm = "sliding_window"
  limit     = 100
  window    = "1m"
  segments  = 6
}

# A burst of 50 reports, then one a second.
policy "reports" {
  algorithm = "token_bucket"
  limit     = 50
  refill    = 10
  period    = "10s"
}

# Exports load the database whoever asks, so all callers share five.
policy "export" {
  algorithm = "concurrency"
  limit     = 5
  key       = everyone

  queue {
    limit = 20
  }
}

policy "default" {
  algorithm = "fixed_window"
  limit     = 60
  window    = "1m"

  queue {
    limit = 5
  }
}

# The narrower route replaces the broader one, so "/*" is for all the rest.
route "/*" { policies = [policy.default] }
route "/api/products/*" { policies = [policy.products] }
route "/api/orders/*" { policies = [policy.orders] }
route "/api/payments/*" { policies = [policy.payments] }
route "/api/search" { policies = [policy.search] }
route "/api/reports/*" { policies = [policy.reports] }
route "/api/export" { policies = [policy.export] }
route "/health" { exempt = true }
