caller "ann" {
  ip     = "198.51.100.7"
  user   = "ann"
  claims = { org = { id = 9007199254740993 } }
}

scenario "a lockout" {
  request "POST /login" {
    from    = caller.ann
    json    = { email = "ann@example.com" }
    repeat  = 6
    handler = 401
    expect  = { allowed = 5, refused = 1, by = ["login"], retry_after = "15m", reason = "banned", status = 429 }
  }
  request "post /login" {
    from   = "ann"
    form   = { email = " ANN@example.com" }
    expect = { refused = 1, by = policy.login }
  }
  advance { by = "15 min" }
  request "POST /login" {
    from    = caller.ann
    json    = { email = "ann@example.com" }
    repeat  = 4
    handler = 401
    expect  = { status = 401, remaining = { login = 1 } }
  }
  request "POST /login" {
    from   = caller.ann
    json   = { email = "ann@example.com" }
    reset  = ["login"]
    expect = { status = 200, remaining = { login = 5 } }
  }
}

scenario "bodies that cannot be trusted" {
  request "POST /login" {
    form   = { email = ["a@example.com", "b@example.com"] }
    expect = { failed = 1, status = 400 }
  }
  request "POST /login" {
    headers = { content-type = "text/xml" }
    json    = { email = "a@example.com" }
    expect  = { status = 415 }
  }
}

scenario "tiers, headers and shadows" {
  request "/api/a" {
    from   = caller.ann
    repeat = 3
    expect = {
      allowed        = 3
      tier           = { api = "big" }
      shadow_refused = { trial = 2 }
      counted_by     = ["trial", "api", "flood"]
      headers        = { x-ratelimit-remaining = 2, Retry-After = "" }
    }
  }
  request "/api/a" {
    from   = caller.ann
    claims = {}
    expect = { refused = 1, tier = { api = "" } }
  }
  request "/health" { expect = { counted_by = [] } }
}

scenario "each repeat can be another caller" {
  request "/api/a" {
    ip      = "10.0.0.1"
    headers = { X-Forwarded-For = "203.0.113.${n % 2}" }
    repeat  = 10
    expect  = { allowed = 4, refused = 6 }
  }
}

scenario "every moves the clock between repeats only" {
  request "/api/a" {
    repeat = 6
    every  = "20s"
    expect = { allowed = 4, refused = 2, retry_after = "20s" }
  }
  request "/api/a" { expect = { retry_after = "20s" } }
}

scenario "holds are finished, cancelled and timed out" {
  request "/export" {
    repeat = 9
    hold   = "a"
    expect = { allowed = 5, running = 5, queued = 4 }
  }
  request "/export" { expect = { running = 0, queued = 1 } }
  finish "a" {
    count  = 1
    expect = { allowed = 1, running = 5, queued = 3 }
  }
  cancel "a" {
    count  = 2
    expect = { allowed = 0, failed = 0, running = 5, queued = 1 }
  }
  advance {
    by     = "1m"
    expect = { refused = 2, reason = "queue_timeout", waited = "30s", running = 5, queued = 0 }
  }
  cancel "a" { expect = { running = 0 } }
  request "/export" { expect = { allowed = 1, remaining = { exports = 5 } } }
}

# Were a handler to run only at the end of the advance, "alone" would refuse the next.
scenario "a waiter's handler runs at the instant it is let in" {
  request "/drip" {
    ip     = "192.0.2.9"
    repeat = 4
    expect = { allowed = 1, queued = 3 }
  }
  advance {
    by     = "1h"
    expect = { allowed = 3, refused = 0, waited = "3s" }
  }
}

scenario "an estimate is settled when the response ends" {
  start = "2027-02-01T00:59:00+01:00"

  request "/chat?max=600" {
    hold   = "stream"
    expect = { remaining = { tokens = 400 } }
  }
  finish "stream" {
    settle  = { tokens = 900 }
    handler = 201
    expect  = { status = 201, remaining = { tokens = 100 } }
  }
  request "/chat?max=101" { expect = { retry_after = "1m" } }
  request "/chat?max=1001" { expect = { retry_after = "none", reason = "never_fits" } }
  advance { to = "2027-02-01T00:00:00Z" }
  request "/chat" {
    settle = { tokens = 1 }
    expect = { remaining = { tokens = 999 } }
  }
}

scenario "one mount charges nothing for a refused request" {
  request "/api/a" {
    repeat = 10
  }
  request "/other" { expect = { remaining = { flood = 997 } } }
}

scenario "BeforeAuth has charged before a later mount refuses" {
  before_auth = true

  request "/api/a" {
    repeat = 10
  }
  request "/other" { expect = { remaining = { flood = 989 } } }
}

scenario "a policy required in code" {
  request "/other" {
    require = ["api"]
    repeat  = 3
    expect  = { allowed = 2, by = ["api"] }
  }
}

scenario "a reload lets waiters in" {
  request "/export" {
    repeat = 8
    hold   = "a"
  }
  reload "next.hcl" { expect = { allowed = 2, running = 7, queued = 1 } }
}
