enabled          = "maybe"
ipv6_prefix      = 0
max_body         = 0
client_ip_header = ""
headers          = ""
trusted_proxies  = ["10.0.0.0/8", "10.0.0.300", 7]

reject {
  status       = 0
  content_type = ""
  body         = { error = "slow down" }
}

policy "zeros" {
  algorithm    = "sliding_window"
  limit        = 2.5
  window       = "1M"
  segments     = 0
  max_keys     = 0
  cost         = 0
  count_status = []
  key          = ""

  queue {
    timeout = "0s"
  }
}

policy "bucket" {
  algorithm = "token_bucket"
  limit     = 1.000
  refill    = 1
  period    = header("X-Period")
  ban       = ["1h", "soon", "1m"]
  when      = null

  tier "gold" {
    when   = true
    refill = 0
  }
}

policy "quota" {
  algorithm = "fixed_window"
  limit     = -1
  calendar  = "year"
  timezone  = "Local"
}
