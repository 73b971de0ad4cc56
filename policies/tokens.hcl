# A language-model API, where requests differ in cost. A caller is the signed-in
# user, or else the client's address.

# The true cost is known only at the end. The estimate is reserved first, and
# the handler reports the truth with From(c).Settle("tokens", n). What was not
# used returns; what went over is debt, which the refills pay off.
policy "tokens" {
  algorithm = "token_bucket"
  limit     = 40000
  refill    = 40000
  period    = "1m"

  # The answer that the caller asks for, and an allowance for the prompt.
  estimate = number(body("max_tokens"), 1000) + 500
}

# A stream holds its permit until the last byte. This also bounds how far a
# caller can go into debt by asking for little and using much.
policy "streams" {
  algorithm = "concurrency"
  limit     = 4
  key       = coalesce(user, ip)
}

# Where the cost is known beforehand, a route can name it.
policy "credits" {
  algorithm = "fixed_window"
  limit     = 100
  window    = "1m"
}

route "/v1/*" { policies = [policy.credits] }

route "POST /v1/chat" {
  policies = [policy.tokens, policy.streams]
  inherit  = true # and one credit, like any other call
}

route "POST /v1/images" {
  policies = [policy.credits]
  cost     = 10 * number(body("n"), 1)
}
