# Share a few export workers fairly among organisations. Mount with
# WithIdentity, and give it the claims org and plan.

policy "exports" {
  algorithm = "concurrency"
  limit     = 8
  key       = everyone

  queue {
    limit   = 200
    timeout = "2m"

    # While several organisations wait, each holds workers in proportion to its
    # weight. One that is alone gets all eight.
    share_by = claim("org")
    weight   = claim("plan") == "pro" ? 3 : 1

    # Somebody is watching a preview load, so it goes before any export.
    priority = route == "GET /exports/preview" ? 1 : 0
  }
}

route "POST /exports" { policies = [policy.exports] }
route "GET /exports/preview" { policies = [policy.exports] }
