# Lock out password guessing. Only failed logins count, and each try reserves
# its place first, so parallel guesses gain nothing.

locals {
  # fold gives one budget to all the spellings that a database may take for one
  # account: any case or width, with or without accents and invisible characters.
  account = fold(body("email"))
  failed  = [401, 403]
}

# One address guessing at one account. After a good login the handler may call
# From(c).Reset("login_pair"), so that typing mistakes do not add up.
policy "login_pair" {
  algorithm    = "fixed_window"
  limit        = 5
  window       = "15m"
  key          = [ip, local.account]
  count_status = local.failed
  ban          = ["15m", "1h", "1d"]
}

# One address trying many accounts. Never reset this one: a guesser could clear
# it by signing in to an account of their own.
policy "login_address" {
  algorithm    = "fixed_window"
  limit        = 50
  window       = "1h"
  key          = ip
  count_status = local.failed
  ban          = ["1h", "1d"]
}

# Many addresses guessing at one account. This holds up the account's owner
# too, so it has no ban and frees a try every three minutes.
policy "login_account" {
  algorithm    = "token_bucket"
  limit        = 20
  refill       = 20
  period       = "1h"
  key          = local.account
  count_status = local.failed
}

route "POST /auth/login" {
  policies = [policy.login_pair, policy.login_address, policy.login_account]

  # A login is small. A larger body gets 413 before it is parsed.
  max_body = 16384
}
