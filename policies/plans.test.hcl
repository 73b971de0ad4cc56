scenario "each plan has its limit" {
  request "GET /api/items" {
    user   = "basic"
    repeat = 61
    expect = { allowed = 60, refused = 1, by = ["api"], retry_after = "1m" }
  }

  request "GET /api/items" {
    user   = "premium"
    claims = { plan = "premium" }
    repeat = 601
    expect = { allowed = 600, refused = 1 }
  }

  request "GET /api/items" {
    user   = "partner"
    claims = { roles = ["reseller", "partner"] }
    repeat = 2001
    expect = { allowed = 2000, refused = 1 }
  }

  request "GET /api/items" {
    user   = "tenant"
    claims = { plan = "premium", requests_per_minute = 750 }
    repeat = 751
    expect = { allowed = 750, refused = 1, tier = { api = "contract" } }
  }
}

scenario "an upgrade applies at once and keeps what was used" {
  request "GET /api/items" {
    user   = "ann"
    repeat = 61
    expect = { allowed = 60, refused = 1 }
  }

  request "GET /api/items" {
    user   = "ann"
    claims = { plan = "premium" }
    expect = { allowed = 1, remaining = { api = 539 } }
  }
}

scenario "staff and internal servers are not limited" {
  request "GET /api/search" {
    user   = "sam"
    claims = { roles = ["staff"] }
    repeat = 100
    expect = { allowed = 100 }
  }

  request "GET /api/search" {
    ip     = "10.20.3.4"
    repeat = 100
    expect = { allowed = 100 }
  }
}

scenario "search is tighter on the basic plan, and counts against it" {
  request "GET /api/search" {
    user   = "ann"
    repeat = 11
    expect = { allowed = 10, refused = 1, by = ["basic_search"] }
  }

  request "GET /api/items" {
    user   = "ann"
    expect = { remaining = { api = 49 } }
  }

  request "GET /api/search" {
    user   = "bob"
    claims = { plan = "premium" }
    repeat = 11
    expect = { allowed = 11, remaining = { api = 589 } }
  }
}
