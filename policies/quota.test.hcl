caller "ann" {
  user = "ann"
}

scenario "the day on which the clocks go forward has 23 hours" {
  start = "2027-03-14T00:00:00-05:00"

  request "GET /api/items" {
    from   = caller.ann
    repeat = 1001
    expect = { allowed = 1000, refused = 1, by = ["daily"], retry_after = "23h" }
  }

  request "GET /api/usage" {
    from   = caller.ann
    expect = { allowed = 1 }
  }
}

scenario "a month with a leap day" {
  start = "2028-02-01T00:00:00-05:00"

  request "GET /api/items" {
    from   = caller.ann
    repeat = 10000
    every  = "2m"
    expect = { allowed = 10000 }
  }

  advance { to = "2028-02-28T00:00:00-05:00" }

  request "GET /api/items" {
    from   = caller.ann
    expect = { refused = 1, by = ["monthly"], retry_after = "2d" }
  }

  request "GET /api/items" {
    user   = "ann"
    claims = { plan = "premium" }
    expect = { allowed = 1, remaining = { monthly = 989999 } }
  }

  advance { by = "2d" }

  request "GET /api/items" {
    from   = caller.ann
    expect = { allowed = 1, remaining = { monthly = 9999 } }
  }
}

scenario "the server's errors do not use up the month" {
  request "GET /api/items" {
    from    = caller.ann
    handler = 503
    repeat  = 10
  }

  request "GET /api/items" {
    from   = caller.ann
    expect = { remaining = { monthly = 9999, daily = 989 } }
  }
}
