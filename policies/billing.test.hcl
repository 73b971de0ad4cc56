caller "free" {
  claims = { org = "tinker", billing_start = "2026-10-31" }
}

caller "pro" {
  claims = { org = "acme", plan = "pro", quota = 100, billing_start = "2026-06-15T09:00:00Z" }
}

scenario "the free plan ends at its quota, and returns on the billing day" {
  start = "2027-02-27T00:00:00Z"

  request "GET /v1/items" {
    from   = caller.free
    repeat = 1001
    every  = "1s"
    expect = { allowed = 1000, by = ["calls"], usage = { calls = 1000 }, notified = { calls = [80, 100] } }
  }

  # February has no 31st.
  advance { to = "2027-02-28T00:00:00Z" }

  request "GET /v1/usage" {
    from   = caller.free
    expect = { budgets = { calls = 1000, tokens = 20000, rate = 59 } }
  }

  request "GET /v1/items" {
    from   = caller.free
    repeat = 1001
    every  = "1s"
    expect = { allowed = 1000, retry_after = "30d23h43m20s" }
  }
}

scenario "the pro plan goes on into overage, which is no debt" {
  request "GET /v1/items" {
    from   = caller.pro
    repeat = 130
    expect = {
      allowed = 130
      overage = { calls = 30 }
      headers = { X-RateLimit-Limit = "100", X-RateLimit-Remaining = "0" }
    }
  }

  advance { to = "2027-01-15T09:00:00Z" }

  request "GET /v1/items" {
    from   = caller.pro
    expect = { remaining = { calls = 99 }, overage = { calls = 0 } }
  }
}

scenario "the server's errors and the usage page are free" {
  request "GET /v1/items" {
    from    = caller.free
    handler = 503
    expect  = { usage = { calls = 0 } }
  }

  request "GET /v1/usage" {
    from   = caller.free
    repeat = 5
    expect = { allowed = 5, counted_by = ["rate"], remaining = { calls = 1000 } }
  }
}

scenario "a chat is billed for the tokens that it used" {
  request "POST /v1/chat" {
    from   = caller.free
    json   = { max_tokens = 18000 }
    hold   = "chat"
    expect = { usage = { tokens = 0 }, notified = { tokens = [] } }
  }

  finish "chat" {
    settle = { tokens = 420 }
    expect = { usage = { tokens = 420, calls = 1 }, notified = { tokens = [] } }
  }
}

scenario "a contract has its own rate" {
  request "GET /v1/items" {
    claims = { org = "slow", rate = 2 }
    repeat = 3
    expect = { allowed = 2, by = ["rate"], retry_after = "30s" }
  }
}

scenario "support grants more for a launch" {
  override "rate" {
    from  = caller.free
    limit = 300
    until = "2027-01-02T00:00:00Z"
  }

  request "GET /v1/items" {
    from   = caller.free
    repeat = 301
    expect = { allowed = 300 }
  }

  clear_override "rate" { from = caller.free }

  request "GET /v1/items" {
    from   = caller.free
    expect = { refused = 1, retry_after = "1s" }
  }
}
