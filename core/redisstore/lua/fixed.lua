-- The fixed window: the twin of algorithm/fixed.go. at is the window's start, and extra is its debt.

--: declare
-- With a calendar, opens and closes are the bounds of the present period, and window is an average period.
-- opening is the at of a window that opens now. One that ends in ANCHORED is that of algorithm/anchor.go.
local fixed, opens, closes, opening
local SECOND, ANCHORED = 1e6, 1

--: order
fixed, opens, opening = kind == 1, nil, nil

--: rewind
-- A calendar's periods follow the clock wherever it goes.
if fixed and not opens then keptAt = now end

--: return
if fixed and keptAt <= receiptAt then
  local running = now - keptAt < window
  if opens and keptAt % SECOND == ANCHORED then
    running = now < keptAt - ANCHORED + window
  elseif opens then
    running = opens - keptAt < window / 2
  end
  if running then keptUsed, keptExtra = math.max(keptUsed + change, 0), math.max(keptExtra + change, 0) end
end

--: advance
if fixed and used > 0 then
  -- Periods differ from their average by far less than half, so rounding counts them exactly.
  local elapsed = opens and opens - at + window / 2 or now - at
  local anchored = opens and at % SECOND == ANCHORED
  if anchored then elapsed = now < at - ANCHORED + window and 0 or math.max(opening - at + window / 2, window) end
  if elapsed >= window then
    local passed, pace = math.floor(elapsed / window), math.max(used - extra, limit, 1)
    used = math.max(extra - (passed - 1) * pace, 0)
    at, extra = opening or at + passed * window, math.max(used - pace, 0)
  elseif opens and not anchored and opens < at and at <= now then
    at = opens
  end
end

--: open
if opens then at = opening end

--: take
if fixed then extra = extra + debt end

--: absorb
if fixed and used > 0 and at >= other.ends then
  missing = 0 -- by the clock of whoever opened this window, the other one is over
elseif fixed then
  if used == 0 or other.at < at then at = other.at end
  extra = math.min(math.max(extra, other.extra), used + missing - 1)
end

--: wait
if fixed then
  wait = (opens and closes or at + window) - now
  if opens and at % SECOND == ANCHORED then wait = at - ANCHORED + window - now end
  if extra >= limit then
    wait = wait + math.min((math.floor((extra - limit) / math.max(used - extra, limit)) + 1) * window, LONGEST_WAIT)
    -- Only Go knows where a calendar's later periods end. It adds what is missing.
    if opens then wait = wait - window / 2 end
  end
end

--: idle
if fixed then
  idle = keptAt + window
  if opens and keptAt % SECOND ~= ANCHORED then
    local middle = keptAt + window / 2
    idle = middle <= opens and opens or middle <= closes and closes or idle + window
  end
  if keptExtra > 0 then idle = idle + (keptExtra / math.max(keptUsed - keptExtra, 1) + 1.5) * window end
end
