# An API sold in plans. Mount the middleware after authentication, with
# WithIdentity. Callers who are not signed in get the basic plan, by address.

# Your own servers are not limited. Name their ranges, and no more: behind a
# proxy that is missing from trusted_proxies, every caller has its address.
exempt_when = in_cidr(ip, ["10.20.0.0/16"])

policy "api" {
  algorithm = "sliding_window"
  limit     = 60 # the basic plan
  window    = "1m"

  # The first tier that holds wins. A caller who moves to another tier gets its
  # limit on the next request, and keeps what was used.
  tier "staff" {
    when   = contains(claim("roles"), "staff")
    exempt = true
  }

  # A limit agreed with one tenant. The identity function copies it from the
  # tenant's record into the claims.
  tier "contract" {
    when  = number(claim("requests_per_minute"), -1) >= 0
    limit = number(claim("requests_per_minute"), 0)
  }

  tier "partner" {
    when  = claim("plan") == "partner" || contains(claim("roles"), "partner")
    limit = 2000
  }

  tier "premium" {
    when  = claim("plan") == "premium"
    limit = 600
  }
}

# On the basic plan, search has a tighter limit of its own.
policy "basic_search" {
  algorithm = "sliding_window"
  limit     = 10
  window    = "1m"
  when      = !contains(["premium", "partner"], claim("plan")) && claim("requests_per_minute") == ""

  tier "by_role" {
    when   = contains(claim("roles"), "staff") || contains(claim("roles"), "partner")
    exempt = true
  }
}

route "/api/*" { policies = [policy.api] }

route "/api/search" {
  policies = [policy.basic_search]
  inherit  = true # a search also counts against the plan
}
