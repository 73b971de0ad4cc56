exempt_when = in_cidr(ip, ["10.0.0.0/8", "office"]) || matches(host, "(")

locals {
  a       = local.b + 1
  b       = local.a * 2
  limits  = { basic = 60 }
  unused  = lower(1, 2)
  missing = env("PENSTOCK_TEST_UNSET")
}

policy "a" {
  algorithm = "fixed_window"
  limit     = local.a
  window    = "1m"
  key       = "ip"
  when      = method == "GET" && header("X-Debug")
  cost      = 1 + header("X-Cost")
}

policy "b" {
  algorithm   = "fixed_window"
  limit       = local.limits[claim("plan")]
  window      = "1m"
  before_auth = true
  key         = [ip, lower(user), param("id")]
  when        = startswith(path, "/admin")
  cost        = 1 / 0
}

policy "c" {
  algorithm = "fixed_window"
  limit     = local.limits.basik
  window    = "1m"
  key       = "${ip}:${host}"
  when      = method == "post"
  estimate  = header("X-Tokens")

  reject {
    body = jsonencode({ who = user })
  }
}
