# Calling a provider that allows 10 requests a minute. Give this file an engine
# of its own, and that engine to httplimit.Transport.

# A permit returns a window after the start of its one-second segment, so at
# least 61 s after its call. No minute has more than 10 calls in it, even if
# some take a second longer than others to arrive.
policy "provider" {
  algorithm = "sliding_window"
  limit     = 10
  window    = "62s"
  segments  = 62
  key       = host

  # Without Redis, instances cannot know what the others send.
  on_store_error = "reject"

  # With no timeout, a call waits until its context ends.
  # penstock:allow queue-cannot-drain
  queue { limit = 1000 }
}

# Your own program chooses the host.
# penstock:allow caller-picks-the-key
route "/*" { policies = [policy.provider] }
