scenario "good logins are not counted" {
  request "POST /auth/login" {
    json   = { email = "ann@example.com" }
    repeat = 100
    expect = { allowed = 100 }
  }
}

scenario "bans rise, and leave the owner alone" {
  request "POST /auth/login" {
    json    = { email = "ann@example.com" }
    handler = 401
    repeat  = 6
    expect  = { allowed = 5, refused = 1, by = ["login_pair"], retry_after = "15m" }
  }

  advance { by = "15m" }

  request "POST /auth/login" {
    form    = { email = " Ánn@Example.com" }
    handler = 401
    repeat  = 6
    expect  = { allowed = 5, refused = 1, retry_after = "1h" }
  }

  request "POST /auth/login" {
    ip     = "198.51.100.7"
    json   = { email = "ann@example.com" }
    expect = { allowed = 1 }
  }
}

scenario "a good login clears typing mistakes" {
  request "POST /auth/login" {
    json    = { email = "ann@example.com" }
    handler = 401
    repeat  = 4
  }

  request "POST /auth/login" {
    json  = { email = "ann@example.com" }
    reset = ["login_pair"]
  }

  request "POST /auth/login" {
    json    = { email = "ann@example.com" }
    handler = 401
    repeat  = 6
    expect  = { allowed = 5, refused = 1 }
  }
}

scenario "one address tries many accounts" {
  request "POST /auth/login" {
    json    = { email = "user${n}@example.com" }
    handler = 401
    repeat  = 51
    expect  = { allowed = 50, refused = 1, by = ["login_address"], retry_after = "1h" }
  }
}

scenario "many addresses try one account" {
  request "POST /auth/login" {
    ip      = "198.51.100.${n}"
    json    = { email = "ann@example.com" }
    handler = 401
    repeat  = 21
    expect  = { allowed = 20, refused = 1, by = ["login_account"], retry_after = "3m" }
  }
}

scenario "parallel guesses gain nothing" {
  request "POST /auth/login" {
    json   = { email = "ann@example.com" }
    hold   = "guesses"
    repeat = 50
    expect = { allowed = 5, queued = 45 }
  }

  finish "guesses" {
    handler = 401
    expect  = { allowed = 0, refused = 45, retry_after = "15m" }
  }
}

scenario "parallel good logins all pass" {
  request "POST /auth/login" {
    json   = { email = "ann@example.com" }
    hold   = "logins"
    repeat = 8
    expect = { allowed = 5, queued = 3 }
  }

  finish "logins" {
    expect = { allowed = 3, refused = 0 }
  }
}

scenario "a request that names two accounts is not served" {
  request "POST /auth/login?email=bob@example.com" {
    json   = { email = "ann@example.com" }
    expect = { failed = 1, status = 400 }
  }
}
