scenario "ten calls go at once, and ten more when they have left the window" {
  request "POST https://api.example.com/v1/messages" {
    repeat = 10
    expect = { allowed = 10 }
  }

  advance { by = "62s" }

  request "POST https://api.example.com/v1/messages" {
    repeat = 10
    expect = { allowed = 10 }
  }
}
