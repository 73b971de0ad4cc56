trusted_proxies = ["10.0.0.0/8"]
global          = [policy.flood]

policy "flood" {
  algorithm   = "fixed_window"
  limit       = 1000
  window      = "1m"
  before_auth = true
}

policy "api" {
  algorithm = "fixed_window"
  limit     = 2
  window    = "1m"

  tier "big" {
    when  = claim("org.id") == "9007199254740993"
    limit = 5
  }
}

policy "trial" {
  algorithm = "fixed_window"
  limit     = 1
  window    = "1m"
  mode      = "shadow"
}

policy "login" {
  algorithm    = "fixed_window"
  limit        = 5
  window       = "15m"
  key          = [ip, lower(trim(body("email")))]
  count_status = [401]
  ban          = ["15m", "1h"]
}

policy "exports" {
  algorithm = "concurrency"
  limit     = 5
  key       = everyone

  queue {
    limit   = 20
    timeout = "30s"
  }
}

policy "drip" {
  algorithm = "token_bucket"
  limit     = 1
  refill    = 1
  period    = "1s"

  queue {
    limit   = 10000
    timeout = "1d"
  }
}

policy "alone" {
  algorithm = "concurrency"
  limit     = 1
  key       = everyone
}

policy "tokens" {
  algorithm = "fixed_window"
  limit     = 1000
  calendar  = "month"
  estimate  = number(query("max"), 100)
}

route "/api/*" { policies = [policy.api, policy.trial] }
route "/export" { policies = [policy.exports] }
route "/login" { policies = [policy.login] }
route "/drip" { policies = [policy.drip, policy.alone] }
route "/chat" { policies = [policy.tokens] }
route "/health" { exempt = true }
