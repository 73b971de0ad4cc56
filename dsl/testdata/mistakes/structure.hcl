policy "a" {
  algorithm = "token_bucket"
  limit     = 5
  refill    = 5
  window    = "1m"

  queue { limit = 1 }
  queue { limit = 2 }
}

policy "A" {
  algorithm = "concurrency"
  limit     = 5
}

policy {
  algorithm = "fixed_window"
}

policy "b" {
  limit = 5

  tier "gold" { limit = 10 }
}

reject "all" {}

route "/a/" { policies = [] }
route "/b" {}
route "/b" { exempt = false }

route "/c" {
  exempt   = true
  policies = [policy.a, policy.a]
}
