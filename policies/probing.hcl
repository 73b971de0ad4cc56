# Lock out a scanner that probes the whole site for pages that are not there.

global = [policy.not_found]

policy "not_found" {
  algorithm    = "fixed_window"
  limit        = 100
  window       = "5m"
  key          = ip
  count_status = [404]
  ban          = ["15m", "1h"]

  # Count a 404 once it is there. A page that loads many things at once then
  # never waits, and a request that the browser abandons costs nothing.
  reserve = false
}
