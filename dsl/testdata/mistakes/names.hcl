limit   = 5
enabeld = true
global  = [policy.flod, api, "policy.api", policies.api]

polcy "flood" {
  algorithm = "fixed_windw"
  limt      = 5
  window    = "1m"
}

policy "api" {
  algorithm       = token_bucket
  permit_limit    = 5
  timeout         = "1s"
  trusted_proxies = []
  queue           = { limit = 5 }
  mode            = "dry"
  key             = heder("X-Key")
  when            = usr == local.admn

  ban {}

  tier "gold" {
    when   = header["X-Plan"] == admin
    refill = 5
  }
}

locals {
  admin = "root"
}

route "/a" {
  policy = policy.api
}

tier "free" {}
