scenario "any number of good requests run at once" {
  request "GET /images/logo.png" {
    repeat = 300
    hold   = "images"
    expect = { running = 300 }
  }
}

scenario "a scanner is locked out" {
  request "GET /backup.zip" {
    handler = 404
    repeat  = 101
    expect  = { allowed = 100, refused = 1, reason = "banned", retry_after = "15m" }
  }
}
