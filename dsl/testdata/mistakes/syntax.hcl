trusted_proxies = [10.0.0.0/8]

policy "a" {
  algorithm    = 'fixed_window'
  limit        = 1,000
  window       = 1m
  count_status = [401, 5xx]
  ban          = 15 minutes
  mode         = “shadow”
  mode         = "off"
  when         = user == 110169484474386276334
}

policy "b" {
  algorithm = "sliding_window"
  limit     = 100/min
  window    = 60
  max_keys  = 1_000
}

route "/a" { policies = [policy.c] }
