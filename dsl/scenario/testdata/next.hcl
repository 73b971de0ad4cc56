policy "exports" {
  algorithm = "concurrency"
  limit     = 7
  key       = everyone

  queue { limit = 20 }
}

route "/export" { policies = [policy.exports] }
