caller "big" {
  user   = "ann"
  claims = { org = "big", plan = "free" }
}

caller "small" {
  user   = "bob"
  claims = { org = "small", plan = "free" }
}

caller "pro" {
  user   = "cat"
  claims = { org = "pro", plan = "pro" }
}

scenario "an organisation that is alone gets every worker, until another comes" {
  request "POST /exports" {
    from   = caller.big
    repeat = 100
    hold   = "big"
    expect = { running = 8, queued = 92 }
  }

  request "POST /exports" {
    from   = caller.small
    hold   = "small"
    expect = { queued = 1 }
  }

  finish "big" {
    count  = 1
    expect = { running = 7, queued = 92 }
  }
}

scenario "a pro plan holds three times as many workers" {
  request "POST /exports" {
    from   = caller.big
    repeat = 50
    hold   = "big"
  }

  request "POST /exports" {
    from   = caller.pro
    repeat = 50
    hold   = "pro"
  }

  finish "big" {
    count  = 8
    expect = { running = 2 }
  }
}

scenario "a full queue refuses from whoever has most waiting" {
  request "POST /exports" {
    from   = caller.big
    repeat = 210
    hold   = "big"
    expect = { running = 8, queued = 200, refused = 2, reason = "queue_full" }
  }

  request "POST /exports" {
    from   = caller.small
    repeat = 5
    hold   = "small"
    expect = { queued = 5, refused = 0 }
  }
}

scenario "a preview goes before the exports that wait" {
  request "POST /exports" {
    from   = caller.big
    repeat = 20
    hold   = "exports"
  }

  request "GET /exports/preview" {
    from   = caller.big
    hold   = "preview"
    expect = { queued = 1 }
  }

  finish "exports" {
    count  = 1
    expect = { running = 7, queued = 12 }
  }
}
