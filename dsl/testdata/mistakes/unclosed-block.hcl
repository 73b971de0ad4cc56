policy "a" {
  limit = 5

route "/a" { policies = [policy.a] }
