-- The token bucket: the twin of algorithm/bucket.go. at is the instant up to which it has
-- been refilled, and extra is its progress towards the next token, in 1/window of a token.

--: declare
-- slowest is the least refill of any tier.
local bucket, refill, slowest

--: order
bucket, refill, slowest, cursor = kind == 3, read('<dd', order, cursor)

--: rewind
if bucket then keptAt = now end

--: return
if bucket then
  -- Give back no more than the bucket has certainly lacked all the time since the take.
  local gained = mulDiv(math.max(keptAt - receiptAt, 0), refill, 0, window)
  keptUsed = keptUsed - math.min(-change, keptUsed, math.max(receiptUsed - gained, 0))
end

--: advance
if bucket and used > 0 then
  if extra >= window then extra = 0 end -- it was measured against a longer period, before a reload
  if now > at then
    local gained
    gained, extra = mulDiv(now - at, refill, extra, window)
    at, used = now, gained < used and used - gained or 0
  end
end

--: absorb
if bucket then
  if used == 0 then extra = other.extra end
  if verb == ADD then
    -- Add no more than the sender's bucket still lacks. Tokens beyond the limit
    -- would be debt, which use during an outage must not become.
    local gained = mulDiv(math.max(now - other.at, 0), refill, 0, window)
    missing = math.max(math.min(missing, other.kept - gained, limit - used), 0)
  end
end

--: wait
if bucket then wait = mulDiv(used - limit, window, window - extra + refill - 1, refill) + at - now end

--: idle
if bucket then idle = keptAt + keptUsed * window / slowest end
