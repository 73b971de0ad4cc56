-- The sliding window: the twin of algorithm/sliding.go. at is the origin of the segments,
-- extra is the debt, and log holds the segments as (start, permits), oldest first.

--: declare
local sliding, segments

-- addSegment adds permits to the newest segment if that starts no earlier, and otherwise to a new one.
local function addSegment(log, start, permits)
  if log ~= '' then
    local newest, held = struct.unpack('<dd', log, #log - 15)
    if newest >= start then log, start, permits = string.sub(log, 1, -17), newest, held + permits end
  end
  return log .. struct.pack('<dd', start, permits)
end

--: order
sliding, segments, cursor = kind == 2, read('<d', order, cursor)

--: rewind
if sliding and keptUsed > 0 then
  local step, moved = read('<d', log, #log - 15) - now, {}
  for i = 1, #log, 16 do
    local start, held = read('<dd', log, i)
    moved[#moved + 1] = pack('<dd', start - step, held)
  end
  keptAt, log = keptAt - step, table.concat(moved)
end

--: advance
if sliding then
  while used > 0 do
    local start, held = read('<dd', log)
    if now - start < window then break end
    -- Debt spends each permit again at the instant it comes back, a whole lap at a time where it can.
    local laps = 0
    if extra > 0 then
      local idleFor = now - read('<d', log, #log - 15)
      laps = math.min(math.floor(idleFor / window), math.floor(extra / (used - extra)))
    end
    if laps > 0 then
      local moved, paid = {}, laps * (used - extra)
      for i = 1, #log, 16 do
        start, held = read('<dd', log, i)
        moved[#moved + 1] = pack('<dd', start + laps * window, held)
      end
      log, extra, used = table.concat(moved), extra - paid, used - paid
    else
      local paid = math.min(extra, held)
      log, extra, used = sub(log, 17), extra - paid, used - held
      if paid > 0 then log = addSegment(log, start + window, paid) end
    end
    dirty = true
  end
  -- The log moves on in the same way for every tier, so the kept count keeps step with it.
  keptUsed, keptExtra = used, extra
end

--: return
if sliding then
  local at, used, extra = keptAt, keptUsed, keptExtra
  --> advance
  for i = #log - 15, 1, -16 do
    local start, held = read('<dd', log, i)
    if start == receiptAt then
      local fromDebt = math.min(-change, extra)
      local left = math.max(held + change + fromDebt, 0)
      log = sub(log, 1, i - 1) .. (left > 0 and pack('<dd', start, left) or '') .. sub(log, i + 16)
      keptUsed, keptExtra = used - fromDebt - (held - left), extra - fromDebt
    end
    if start <= receiptAt then break end
  end
end

--: take
if sliding then
  if permits > debt then
    local index = now > at and mulDiv(now - at, segments, 0, window) or 0
    log = addSegment(log, at + mulDiv(index, window, segments - 1, segments), permits - debt)
    at = at + (index - index % segments) / segments * window
  end
  extra = extra + debt
end

--: absorb
if sliding then
  -- What is missing is the other record's debt, and then its newest segments.
  local owed = math.min(math.max(other.extra - extra, 0), missing - 1)
  local left, heldAt, starts = missing - owed, {}, {}
  for i = 1, #log, 16 do
    local start, held = read('<dd', log, i)
    starts[#starts + 1], heldAt[start] = start, held
  end
  for i = #other.log - 15, 1, -16 do
    if left == 0 then break end
    local start, held = read('<dd', other.log, i)
    held = math.min(held, left)
    if not heldAt[start] then starts[#starts + 1] = start end
    heldAt[start], left = (heldAt[start] or 0) + held, left - held
  end
  table.sort(starts)
  for i, start in ipairs(starts) do starts[i] = pack('<dd', start, heldAt[start]) end
  if used == 0 then at = other.at end
  log, extra, missing = table.concat(starts), extra + owed, missing - left
end

--: wait
if sliding then
  -- Permits come back in the order held, lap after lap while there is debt.
  local last, i, start, held = (used - limit) % (used - extra), 1
  repeat
    start, held, i = read('<dd', log, i)
    last = last - held
  until last < 0
  wait = start + (math.floor((used - limit) / (used - extra)) + 1) * window - now
end

--: idle
if sliding then
  idle = read('<d', log, #log - 15) + window
  if keptExtra > 0 then idle = idle + (keptExtra / math.max(keptUsed - keptExtra, 1) + 1.5) * window end
end
