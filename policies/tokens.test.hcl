scenario "the estimate is reserved, and what was not used returns" {
  request "POST /v1/chat" {
    json   = { max_tokens = 14500 }
    hold   = "chats"
    repeat = 3
    expect = { allowed = 2, refused = 1, by = ["tokens"] }
  }

  finish "chats" {
    settle = { tokens = 2000 }
  }

  request "POST /v1/chat" {
    json   = {}
    hold   = "next"
    expect = { allowed = 1, remaining = { tokens = 34500 } }
  }
}

scenario "going over the estimate is debt" {
  request "POST /v1/chat" {
    json   = { max_tokens = 100 }
    settle = { tokens = 78000 }
  }

  request "POST /v1/chat" {
    json   = { max_tokens = 1500 }
    expect = { refused = 1, retry_after = "1m" }
  }

  advance { by = "1m" }

  request "POST /v1/chat" {
    json   = { max_tokens = 1500 }
    expect = { allowed = 1 }
  }
}

scenario "a request over the whole budget is not told to retry" {
  request "POST /v1/chat" {
    json   = { max_tokens = 50000 }
    expect = { refused = 1, retry_after = "none" }
  }
}

scenario "four streams at once" {
  request "POST /v1/chat" {
    json   = { max_tokens = 100 }
    hold   = "chats"
    repeat = 5
    expect = { allowed = 4, refused = 1, by = ["streams"] }
  }
}

scenario "an image costs ten credits" {
  request "POST /v1/images" {
    json   = { n = 4 }
    repeat = 3
    expect = { allowed = 2, refused = 1, by = ["credits"] }
  }

  request "GET /v1/models" {
    expect = { allowed = 1, remaining = { credits = 19 } }
  }
}
