scenario "products: ten a minute for each caller" {
  request "GET /api/products" {
    repeat = 11
    expect = { allowed = 10, refused = 1, by = ["products"], retry_after = "1m" }
  }

  request "GET /api/products/7" {
    user   = "ann"
    expect = { allowed = 1, remaining = { products = 9 } }
  }

  request "GET /health" {
    repeat = 100
    expect = { allowed = 100 }
  }
}

scenario "orders: two wait for the next window" {
  request "POST /api/orders" {
    repeat = 53
    expect = { allowed = 50, queued = 2, refused = 1 }
  }

  advance {
    by     = "1m"
    expect = { allowed = 2, queued = 0 }
  }
}

scenario "payments: five at once for each caller" {
  request "POST /api/payments" {
    user   = "ann"
    hold   = "ann"
    repeat = 8
    expect = { allowed = 5, queued = 2, refused = 1 }
  }

  request "POST /api/payments" {
    user   = "bob"
    expect = { allowed = 1 }
  }
}

scenario "search: permits return a minute after their segment began" {
  request "GET /api/search" {
    repeat = 40
  }

  advance { by = "30s" }

  request "GET /api/search" {
    repeat = 61
    expect = { allowed = 60, refused = 1, retry_after = "30s" }
  }

  advance { by = "30s" }

  request "GET /api/search" {
    repeat = 41
    expect = { allowed = 40, refused = 1 }
  }
}

scenario "reports: a burst of fifty, then one a second" {
  request "GET /api/reports/sales" {
    repeat = 51
    expect = { allowed = 50, refused = 1, retry_after = "1s" }
  }

  advance { by = "10s" }

  request "GET /api/reports/sales" {
    repeat = 11
    expect = { allowed = 10, refused = 1 }
  }
}

scenario "export: five at once for everyone together" {
  request "GET /api/export" {
    user   = "user${n}"
    hold   = "exports"
    repeat = 26
    expect = { allowed = 5, queued = 20, refused = 1 }
  }

  finish "exports" {
    count  = 1
    expect = { running = 5, queued = 19 }
  }
}

scenario "all the rest: sixty a minute, and five may wait" {
  request "GET /about" {
    repeat = 66
    expect = { allowed = 60, queued = 5, refused = 1, by = ["default"] }
  }
}
