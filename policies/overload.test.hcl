scenario "what does not fit gets 503, and the health check still passes" {
  request "GET /products" {
    repeat = 1100
    hold   = "browsing"
    expect = { running = 1000, queued = 100 }
  }

  advance {
    by     = "1s"
    expect = { refused = 100, status = 503, reason = "overloaded", retry_after = "1s" }
  }

  request "GET /health" {
    expect = { allowed = 1 }
  }
}

scenario "a checkout gets a place in a full queue, and the next permit" {
  request "GET /products" {
    repeat = 1100
    hold   = "browsing"
  }

  request "POST /checkout" {
    hold   = "checkout"
    expect = { queued = 1 }
  }

  finish "browsing" {
    count  = 1
    expect = { running = 999, queued = 99 }
  }
}
