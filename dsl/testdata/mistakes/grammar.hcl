route "/a" { policies = [policy.a], cost = 2 }

policy "a" {
  limit: 5
}
