# Limits on both sides of authentication. Mount, in this order: BeforeAuth,
# your authentication, and Middleware with WithIdentity.

global = [policy.flood]

# Spares authentication a flood from one address. It is generous, as one
# address may be a whole office.
policy "flood" {
  algorithm   = "sliding_window"
  limit       = 1000
  window      = "1m"
  before_auth = true
}

# Requests with bad tokens never reach Middleware, so count them here. Tokens
# are too long to guess, so good requests need not wait for each other's status.
policy "bad_tokens" {
  algorithm    = "fixed_window"
  limit        = 100
  window       = "5m"
  count_status = [401]
  reserve      = false
  before_auth  = true
}

# Each user has one budget, from whichever address.
policy "per_user" {
  algorithm = "token_bucket"
  limit     = 100
  refill    = 100
  period    = "1m"
  key       = user
}

route "/api/*" { policies = [policy.bad_tokens, policy.per_user] }
route "GET /health" { exempt = true }
