scenario "a user has one budget from every address" {
  before_auth = true

  request "GET /api/items" {
    user   = "ann"
    ip     = "198.51.100.${n}"
    repeat = 101
    expect = { allowed = 100, refused = 1, by = ["per_user"] }
  }
}

scenario "users behind one address share only the flood limit" {
  before_auth = true

  request "GET /api/items" {
    user   = "user${n}"
    repeat = 1001
    expect = { allowed = 1000, refused = 1, by = ["flood"] }
  }

  request "GET /health" {
    expect = { allowed = 1 }
  }
}

scenario "bad tokens are counted by address" {
  before_auth = true

  request "GET /api/items" {
    handler = 401
    repeat  = 101
    expect  = { allowed = 100, refused = 1, by = ["bad_tokens"], retry_after = "5m" }
  }
}
