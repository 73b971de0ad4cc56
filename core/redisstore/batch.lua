-- Carries out a batch of operations as one atomic step. It is the twin of
-- core/internal/algorithm and keytable, which explain the arithmetic, in
-- microseconds. wire.go describes the arguments, the records and the reply.
--
-- It is one loop over plain locals, in stages. Redis builds a script's functions
-- anew at every call, which would cost a lone caller more than the work.
--
-- Kinds: 1 fixed window, 2 sliding window, 3 token bucket, 4 concurrency.
-- Verbs: 0 take, 1 check, 2 settle, 3 reset, 4 unban, 5 block, 6 renew.
-- 31536e11 is a century, the longest wait; 4e15 is the most use.
local call, pack, read, sub = redis.call, struct.pack, struct.unpack, string.sub
local floor, min, max = math.floor, math.min, math.max
local KEYS, ARGV = KEYS, ARGV

local time = call('TIME')
local clock = time[1] * 1e6 + time[2]
local reply, replied = {pack('<d', clock), '', ''}, 1

local entries = ARGV[1]
local calendarFrom, calendarTo, position = read('<dd', entries)
if clock < calendarFrom or clock >= calendarTo then return reply[1] end

-- (a*b + c) / d and its remainder, exact for d below 2^46.
local function mulDiv(a, b, c, d)
  local sum, whole = a * b + c, 0
  if sum >= 2^53 then
    local rest, digit = a % d, b % 32
    local quotient, remainder = mulDiv(rest, (b - digit) / 32, 0, d)
    sum, whole = remainder * 32 + rest * digit + c, (a - rest) / d * b + quotient * 32
  end
  local remainder = sum % d
  return whole + (sum - remainder) / d, remainder
end

-- A sliding window's log is a string of (start, permits), oldest first.
local function addSegment(log, start, permits)
  if log ~= '' then
    local newest, held = struct.unpack('<dd', log, #log - 15)
    if newest >= start then log, start, permits = string.sub(log, 1, -17), newest, held + permits end
  end
  return log .. struct.pack('<dd', start, permits)
end

-- Records are read first and written last, once for each key.
local stored = call('MGET', unpack(KEYS))
local records, expiries, hashes = {unpack(stored)}, {}, nil

local order, kind, verb, shadow, mayBan, provisional, manual, calendar, now, limit, cost, change
local receiptAt, receiptUsed, window, segments, refill, slowest, longestBan, bansAt, opens, closes

-- A take of several entries is all or nothing, so the loop goes over it twice:
-- from callAt while asking, to find out whether to charge, and then in earnest.
local callAt, asking, inCall, charge

while position <= #entries do
  local number, k, times, following, after = read('<HHHH', entries, position)
  if ARGV[number] ~= order then
    order, opens = ARGV[number], nil
    kind, verb, shadow, mayBan, provisional, manual, calendar, now, limit, cost, change, receiptAt, receiptUsed,
      window, segments, refill, slowest, longestBan, bansAt = read('<BBBBBBBddddddddddd', order)
    if manual == 0 then now = clock end
    if calendar == 1 then
      local a, b, c, d
      a, b, c, d, bansAt = read('<dddd', order, bansAt)
      if now < b then opens, closes = a, b elseif now < c then opens, closes = b, c else opens, closes = c, d end
    end
  end
  if not inCall then callAt, asking, charge = position, following > 0 and verb == 0, true end

  -- Read the record. Concurrency keeps a hash: its record under '', and a field for each lease.
  if kind == 4 and not (hashes and hashes[k]) then
    hashes = hashes or {}
    hashes[k], stored[k] = true, call('HGET', KEYS[k], '')
    records[k] = stored[k]
  end
  local record, keptAt, keptUsed, keptExtra, expires, more = records[k], 0, 0, 0, 0, 0
  local banEnd, level, pending, log, dirty = 0, 0, 0, '', verb > 1
  if record and #record >= 34 then keptAt, keptUsed, keptExtra, expires, more = read('<ddddH', record) end
  if not record or #record ~= 34 + 8 * more then -- a value that is no record must not fail the whole batch
    record, keptUsed, expires = false, 0, 0
  elseif more % 2 == 1 then
    log, banEnd, level, pending = sub(record, 59), read('<ddd', record, 35)
  elseif more > 0 then
    log = sub(record, 35)
  end

  -- Refund to a fixed window or a bucket, as it was stored.
  if change < 0 and kind == 1 then
    if keptAt == receiptAt and (opens and keptAt >= opens or not opens and now < keptAt + window) then
      keptUsed, keptExtra = max(keptUsed + change, 0), max(keptExtra + change, 0)
    end
  elseif change < 0 and kind == 3 then
    local gained = mulDiv(max(keptAt - receiptAt, 0), refill, 0, window)
    keptUsed = keptUsed - min(-change, keptUsed, max(receiptUsed - gained, 0))
  end

  -- Bring the count up to now. Looking leaves a fixed window or a bucket as it
  -- is kept, as the next request may be of another tier.
  local at, used, extra = keptAt, keptUsed, keptExtra
  if used == 0 or verb > 2 then -- nothing can come back, or nobody asks
  elseif kind == 1 then
    if opens and at < opens or not opens and now - at >= window then
      local passed = opens and max(floor((opens - at) / window + 0.5), 1) or floor((now - at) / window)
      local pace = max(used - extra, limit, 1)
      used = max(extra - (passed - 1) * pace, 0)
      at, extra = opens or at + passed * window, max(used - pace, 0)
    end
  elseif kind == 2 then
    while used > 0 do
      local start, permits = read('<dd', log)
      if now - start < window then break end
      local held = used - extra
      local laps = extra > 0 and min(floor((now - read('<d', log, #log - 15)) / window), floor(extra / held)) or 0
      if laps > 0 then
        local moved = {}
        for i = 1, #log, 16 do
          start, permits = read('<dd', log, i)
          moved[#moved + 1] = pack('<dd', start + laps * window, permits)
        end
        log, extra, used = table.concat(moved), extra - laps * held, used - laps * held
      else
        local paid = min(extra, permits)
        log, extra, used = sub(log, 17), extra - paid, used - permits
        if paid > 0 then log = addSegment(log, start + window, paid) end
      end
      dirty = true
    end
    for i = change < 0 and #log - 15 or 0, 1, -16 do -- a refund looks for its segment
      local start, held = read('<dd', log, i)
      if start == receiptAt then
        local fromDebt = min(-change, extra)
        local left = max(held + change + fromDebt, 0)
        log = sub(log, 1, i - 1) .. (left > 0 and pack('<dd', start, left) or '') .. sub(log, i + 16)
        used, extra = used - fromDebt - (held - left), extra - fromDebt
      end
      if start <= receiptAt then break end
    end
    keptUsed, keptExtra = used, extra
  elseif kind == 3 then
    if extra >= window then extra = 0 end
    if now > at then
      local gained
      gained, extra = mulDiv(now - at, refill, extra, window)
      at, used = now, gained < used and used - gained or 0
    end
  elseif clock >= at then
    -- Leases run on the server's clock alone, and window is their length. Here
    -- at is when to look for lapsed ones, and extra is when the last one lapses.
    local fields = call('HGETALL', KEYS[k])
    at, used = extra, 0
    for i = 1, #fields, 2 do
      if fields[i] ~= '' then
        local permits, lapses = read('<dd', fields[i + 1])
        if lapses <= clock then call('HDEL', KEYS[k], fields[i]) else at, used = min(at, lapses), used + permits end
      end
    end
    at = max(at, clock + floor(window / 30))
    keptAt, keptUsed, dirty = at, used, true
  end
  if used == 0 then at, extra, log = opens or now, 0, '' end

  -- Decide how many permits to add, and how many of them are debt.
  local outcome, permits, debt = '\0', nil, 0
  local refused = verb <= 1 and (banEnd > now or cost > limit - used)
  if asking then
    charge = charge and (shadow == 1 or not refused)
  elseif refused then -- the outcome says so already
  elseif verb == 0 and charge then
    outcome, permits = '\1', cost
    if times > 1 then
      if times * cost > limit - used then times = floor((limit - used) / cost) end
      outcome, permits = string.char(times), times * cost
    end
  elseif verb <= 1 then
    outcome = '\254'
  elseif verb == 2 or verb == 6 then
    if kind == 4 then
      permits = cost + change
    elseif change > 0 then
      permits = min(change, 4e15 - used)
      debt = max(permits - max(max(limit, 1) - used, 0), 0)
    end
  elseif verb == 5 then
    banEnd = now + change
  else
    banEnd, level = 0, 0
    if verb == 3 then pending, keptUsed = 0, kind == 4 and keptUsed or 0 end
  end

  -- Add them. For concurrency they are the new size of one lease.
  if permits then
    if kind == 4 then
      local id, lapses = pack('<dd', receiptAt, receiptUsed), clock + window
      local lease = verb > 0 and call('HGET', KEYS[k], id)
      if permits > 0 then
        call('HSET', KEYS[k], id, pack('<dd', permits, lapses))
        at, extra = used > 0 and min(at, lapses) or lapses, max(extra, lapses)
      elseif lease then
        call('HDEL', KEYS[k], id)
      end
      if lease then used = used - read('<d', lease) end
    elseif kind == 2 and permits > debt then
      local index = now > at and mulDiv(now - at, segments, 0, window) or 0
      log = addSegment(log, at + mulDiv(index, window, segments - 1, segments), permits - debt)
      at = at + (index - index % segments) / segments * window
    end
    if kind <= 2 then extra = extra + debt end
    used = used + permits
    keptAt, keptUsed, keptExtra, dirty = at, used, extra, true
  end
  if provisional == 1 and (verb == 2 or verb == 0 and permits) then
    pending = min(max(verb == 0 and pending + cost or pending - cost, 0), used)
  end

  -- Ban a key that has used up its limit, at least until one permit is back.
  if mayBan == 1 and not asking and (refused or verb == 2) and banEnd <= now and limit > 0
    and used - (verb == 2 and provisional * pending or 0) >= limit then
    local wait = 0
    if kind == 1 then
      wait = (opens and closes or at + window) - now
      if extra >= limit then
        wait = wait + min((floor((extra - limit) / max(used - extra, limit)) + 1) * window, 31536e11)
        -- Only Go knows where a calendar's later periods end. It adds what is missing.
        if opens then wait = wait - window / 2 end
      end
    elseif kind == 2 then
      local last, i, start, held = (used - limit) % (used - extra), 1
      repeat
        start, held, i = read('<dd', log, i)
        last = last - held
      until last < 0
      wait = start + (floor((used - limit) / (used - extra)) + 1) * window - now
    elseif kind == 3 then
      wait = mulDiv(used - limit, window, window - extra + refill - 1, refill) + at - now
    end
    if now >= banEnd + longestBan then level = 0 end
    level = min(level + 1, (#order + 1 - bansAt) / 8)
    banEnd = now + max(read('<d', order, bansAt + (level - 1) * 8), min(wait, 31536e11))
    outcome, dirty = '\255', true
  end

  -- Find an instant from which no tier could tell the record from a new one.
  local idle = 0
  if keptUsed == 0 then
    log = ''
  elseif kind == 3 then
    idle = keptAt + keptUsed * window / slowest
  elseif kind == 4 then
    idle = now + keptExtra - clock
  else
    idle = (kind == 2 and read('<d', log, #log - 15) or keptAt) + window
    if opens then idle = keptAt < opens and opens or keptAt < closes and closes or idle + window / 2 end
    if keptExtra > 0 then idle = idle + (keptExtra / max(keptUsed - keptExtra, 1) + 1.5) * window end
  end
  local penalised = banEnd ~= 0 or pending > 0
  if penalised then idle = max(idle, level > 0 and banEnd + longestBan or banEnd) end
  if idle > now + 31536e11 then idle = now + 31536e11 end

  -- Put the record back. A second to spare lets most writes keep the key's
  -- expiry. A manual clock may stand still, so its keys get an hour more.
  if idle > expires or dirty and (manual == 1 or idle < expires - 2e6) then
    expires, dirty = (idle > now and idle - idle % 1 or now) + 1e6, true
    expiries[k] = (expires - now + clock) / 1e3 + 1 + manual * 36e5
  end
  if dirty then
    if penalised then
      record = pack('<ddddHddd', keptAt, keptUsed, keptExtra, expires, #log / 8 + 3, banEnd, level, pending)
    else
      record = keptUsed > 0 and pack('<ddddH', keptAt, keptUsed, keptExtra, expires, #log / 8)
    end
    if log ~= '' then record = record .. log end
    records[k] = record
  end

  if not asking then
    reply[replied + 1], reply[replied + 2], replied = outcome, record or string.rep('\0', 34), replied + 2
  end
  position, inCall = after, following > 0 or asking
  if asking and following == 0 then position, asking = callAt, false end
end

for k = 1, #KEYS do
  local record, before, expiry = records[k], stored[k], expiries[k]
  if expiry then expiry = string.format('%.0f', expiry) end
  if record == before and not (record and expiry) then -- only looked at
  elseif not record then
    call('DEL', KEYS[k])
  elseif hashes and hashes[k] then
    call('HSET', KEYS[k], '', record)
    if expiry then call('PEXPIREAT', KEYS[k], expiry) end
  elseif expiry then
    call('SET', KEYS[k], record, 'PXAT', expiry)
  elseif #record == #before then
    call('SETRANGE', KEYS[k], '0', record)
  else
    call('SET', KEYS[k], record, 'KEEPTTL')
  end
end
return table.concat(reply)
