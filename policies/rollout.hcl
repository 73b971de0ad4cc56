# Trying a tighter limit before it bites. Have dsl.Watch follow this file, and
# an edit takes effect without a restart or a lost count.

# RATE_LIMITS=false, read at each load, turns every limit off.
enabled = env("RATE_LIMITS", true)

# The limit in force.
policy "api" {
  algorithm = "sliding_window"
  limit     = 600
  window    = "1m"
}

# The candidate. In shadow it counts and reports whom it would refuse, and no
# caller notices. When the reports look right, delete the mode line: it goes
# live with the counts that it has.
policy "api_next" {
  algorithm = "sliding_window"
  limit     = 300
  window    = "1m"
  mode      = "shadow"
}

route "/api/*" { policies = [policy.api, policy.api_next] }
