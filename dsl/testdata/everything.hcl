enabled          = false
global           = [policy.flood]
exempt_when      = in_cidr(ip, ["10.1.0.0/16"])
trusted_proxies  = ["private", "unix"]
client_ip_header = "Forwarded"
ipv6_prefix      = 64
headers          = "ietf-12"
max_body         = 4096

reject {
  status       = 503
  content_type = "application/json"
  body         = jsonencode({ error = "slow down", wait = [1, true, null] })
}

locals {
  staff = contains(local.roles, "staff")
  roles = claim("roles")
}

policy "flood" {
  algorithm   = "sliding_window"
  limit       = 1000
  window      = "1m"
  segments    = 12
  key         = ip
  before_auth = true
  mode        = "shadow"
  scope       = "instance"
  max_keys    = 500
  advertise   = false
}

policy "api" {
  algorithm      = "token_bucket"
  limit          = number(claim("limit"), 50)
  refill         = 10
  period         = "10s"
  estimate       = 100
  on_store_error = "reject"

  tier "premium" {
    when   = claim("plan") == "premium"
    limit  = 600
    refill = 100
  }

  tier "staff" {
    when   = local.staff
    exempt = true
  }
}

policy "login" {
  algorithm    = "fixed_window"
  limit        = 5
  calendar     = "day"
  timezone     = "Europe/Berlin"
  key          = [ip, lower(body("email"))]
  when         = method == "POST"
  cost         = 2
  count_status = [401, "5xx"]
  ban          = ["15m", "1d"]
  advertise    = true

  reject { body = "" }
}

policy "exports" {
  algorithm = "concurrency"
  limit     = 5
  key       = everyone

  queue {
    limit   = 20
    order   = "newest_first"
    timeout = "30s"
  }
}

route "/api/*" { policies = [policy.api] }

route "GET /api/export" {
  policies = [policy.api, policy.exports]
  inherit  = true
  cost     = 10
}

route "/api/free" { policies = [] }
route "GET /health" { exempt = true }
