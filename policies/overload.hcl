# Keep a service answering when it gets more than it can do, or its database
# slows down. Each instance finds its own limit.

policy "service" {
  algorithm = "concurrency"
  key       = everyone

  # This is only a ceiling: the most that an instance could ever hold at once.
  limit = 1000

  adaptive {}

  # A short wait absorbs bursts. Under lasting overload the newest go first, as
  # their callers are still there.
  queue {
    limit   = 100
    order   = "newest_first"
    timeout = "1s"

    # Browsing is turned away before any checkout is.
    priority = route == "POST /checkout" ? 1 : 0
  }
}

route "/*" { policies = [policy.service] }
route "POST /checkout" { policies = [policy.service] }

# An overloaded instance is alive, and restarting it would make things worse.
route "GET /health" { exempt = true }
