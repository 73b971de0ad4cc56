scenario "the candidate reports, and the old limit still decides" {
  request "GET /api/items" {
    repeat = 600
    expect = { allowed = 600, shadow_refused = { api_next = 300 }, headers = { X-RateLimit-Limit = "600" } }
  }

  request "GET /api/items" {
    expect = { refused = 1, by = ["api"] }
  }
}

scenario "the candidate goes live with its counts" {
  request "GET /api/items" {
    repeat = 290
  }

  reload "testdata/rollout-live.hcl" {}

  request "GET /api/items" {
    repeat = 11
    expect = { allowed = 10, refused = 1, by = ["api_next"] }
  }
}
