-- Carries out a batch of operations as one atomic step. It is the twin of
-- core/internal/algorithm and keytable, which explain the arithmetic, in
-- microseconds. wire.go describes the arguments, the records and the reply.
--
-- It is one loop over plain locals, in stages that name their Go counterparts.
-- Redis builds a script's functions anew at every call: split into functions, this
-- took about half as long again, for a lone caller and for a full batch alike.
local FIXED, SLIDING, BUCKET, CONCURRENCY = 1, 2, 3, 4
local TAKE, CHECK, SETTLE, RESET, UNBAN, BLOCK, RENEW = 0, 1, 2, 3, 4, 5, 6
local NOTHING, GRANTED, FITS, BANNED = '\0', '\1', '\254', '\255'
local LONGEST_WAIT, MAX_USE = 31536e11, 4e15
local RECORD_HEAD, PENALTY_SIZE = 34, 40
-- SPARE lets most writes keep a key's expiry. A manual clock may stand still, so its keys last longer.
local SPARE, MANUAL_SPARE = 1e6, 3600e6

local call, pack, read, sub = redis.call, struct.pack, struct.unpack, string.sub
local floor, min, max = math.floor, math.min, math.max
local KEYS, ARGV = KEYS, ARGV

local time = call('TIME')
local clock = time[1] * 1e6 + time[2]
local reply, replied = {pack('<d', clock), '', ''}, 1

local entries = ARGV[#ARGV]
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
local records, expiries = {unpack(stored)}, {}
-- Concurrency keeps a hash: its record under '', and a field for each lease. A key's latest
-- change to a lease waits in leases, as {field, value or false}, to be written with its record.
local hashes, leases

local order, verb, shadow, mayBan, provisional, manual, now, limit, cost, change
local window, segments, refill, slowest, longestBan, bansAt, opens, closes
-- Testing a flag costs half as much as comparing two numbers.
local fixed, sliding, bucket, leased, taking, deciding

-- A take of several entries is all or nothing, so the loop goes over it twice:
-- from callAt while asking, to find out whether to charge, and then in earnest.
local callAt, asking, inCall, charge

while position <= #entries do
  local number, firstKey, lastKey, times, following, after = read('<HHHHH', entries, position)
  if ARGV[number] ~= order then
    local kind, calendar, rest
    order = ARGV[number]
    kind, verb, limit, cost, window, segments, refill, slowest, rest = read('<BBdddddd', order)
    fixed, sliding, bucket, leased = kind == FIXED, kind == SLIDING, kind == BUCKET, kind == CONCURRENCY
    taking, deciding = verb == TAKE, verb <= CHECK
    shadow, mayBan, provisional, manual, opens, now, change, longestBan = nil, nil, nil, nil, nil, clock, 0, 0
    if rest <= #order then
      shadow, mayBan, provisional, manual, calendar, now, change, longestBan, bansAt = read('<BBBBBddd', order, rest)
      shadow, mayBan, provisional, manual = shadow == 1, mayBan == 1, provisional == 1, manual == 1
      if not manual then now = clock end
      if calendar == 1 then
        local a, b, c, d
        a, b, c, d, bansAt = read('<dddd', order, bansAt)
        if now < b then opens, closes = a, b elseif now < c then opens, closes = b, c else opens, closes = c, d end
      end
    end
    if verb == RESET then limit, refill = 0, slowest end -- it wipes what any tier would still count
  end
  local receiptAt, receiptUsed, receiptResets
  if leased or not deciding then receiptAt, receiptUsed, receiptResets, after = read('<ddd', entries, after) end
  if not inCall then callAt, asking, charge = position, following > 0 and taking, true end

  for k = firstKey, lastKey do
    -- Read the record.
    if leased then
      if not hashes then hashes, leases = {}, {} end
      local lease = leases[k]
      if not hashes[k] then
        hashes[k], stored[k] = true, call('HGET', KEYS[k], '')
        records[k] = stored[k]
      elseif lease then -- what follows may read it
        if lease[2] then call('HSET', KEYS[k], lease[1], lease[2]) else call('HDEL', KEYS[k], lease[1]) end
        leases[k] = nil
      end
    end
    local record, dirty, log, banEnd, level, pending, resets, wipedUntil = records[k], not deciding, '', 0, 0, 0, 0, 0
    local keptAt, keptUsed, keptExtra, expires, more
    if record and #record >= RECORD_HEAD then keptAt, keptUsed, keptExtra, expires, more = read('<ddddH', record) end
    if not more or #record ~= RECORD_HEAD + 8 * more then -- a value that is no record must not fail the whole batch
      record, keptAt, keptUsed, keptExtra, expires = false, 0, 0, 0, 0
    elseif more == 0 then -- the head is all
    elseif more % 2 == 1 then
      banEnd, level, pending, resets, wipedUntil = read('<ddddd', record, RECORD_HEAD + 1)
      log = sub(record, RECORD_HEAD + PENALTY_SIZE + 1)
    else
      log = sub(record, RECORD_HEAD + 1)
    end

    -- refundFixed and refundBucket, on the count as it is kept. No refund crosses a reset.
    local refunding = not deciding and change < 0 and resets == receiptResets
    local windowLasts = fixed and (opens and opens - keptAt < window / 2 or not opens and now - keptAt < window)
    if refunding then
      if windowLasts and keptAt == receiptAt then
        keptUsed, keptExtra = max(keptUsed + change, 0), max(keptExtra + change, 0)
      elseif bucket then
        local gained = mulDiv(max(keptAt - receiptAt, 0), refill, 0, window)
        keptUsed = keptUsed - min(-change, keptUsed, max(receiptUsed - gained, 0))
      end
    end

    -- Rule.Advance. Looking leaves a fixed window or a bucket as it is kept, as
    -- the next request may be of another tier.
    local at, used, extra = keptAt, keptUsed, keptExtra
    if used == 0 or leased and verb == RENEW then -- nothing can come back, or nobody asks
    elseif fixed then
      if not windowLasts then
        local passed = floor((opens and opens - at + window / 2 or now - at) / window)
        local pace = max(used - extra, limit, 1)
        used = max(extra - (passed - 1) * pace, 0)
        at, extra = opens or at + passed * window, max(used - pace, 0)
      elseif opens and opens < at and at <= now then
        at = opens
      end
    elseif sliding then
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
      for i = refunding and #log - 15 or 0, 1, -16 do -- refundSliding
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
    elseif bucket then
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

    -- Step.check, Step.amend and Rule.Owe: how many permits to add, and how many of them are debt.
    local outcome, permits, debt = NOTHING, nil, 0
    local refused = deciding and (banEnd > now or cost > limit - used)
    if asking then
      charge = charge and (shadow or not refused)
    elseif refused then -- the outcome says so already
    elseif taking and charge then
      outcome, permits = GRANTED, cost
      if times > 1 then
        local granted = times * cost > limit - used and floor((limit - used) / cost) or times
        outcome, permits = string.char(granted), granted * cost
      end
    elseif deciding then
      outcome = FITS
    elseif verb == SETTLE or verb == RENEW then
      if leased then
        permits = cost + change
      elseif change > 0 then
        permits = min(change, MAX_USE - used)
        debt = max(permits - max(max(limit, 1) - used, 0), 0)
      end
    elseif verb == BLOCK then
      banEnd = now + change
    elseif verb == UNBAN then
      banEnd, level = 0, 0
    else
      banEnd, level, pending = 0, 0, 0
    end

    -- Rule.Take. For concurrency the permits are the new size of one lease.
    if permits then
      if leased then
        local id, lapses = pack('<dd', receiptAt, receiptUsed), clock + window
        local lease = not taking and call('HGET', KEYS[k], id)
        if permits > 0 then
          leases[k] = {id, pack('<dd', permits, lapses)}
          at, extra = used > 0 and min(at, lapses) or lapses, max(extra, lapses)
        elseif lease then
          leases[k] = {id, false}
        end
        if lease then used = used - read('<d', lease) end
      elseif sliding and permits > debt then
        local index = now > at and mulDiv(now - at, segments, 0, window) or 0
        log = addSegment(log, at + mulDiv(index, window, segments - 1, segments), permits - debt)
        at = at + (index - index % segments) / segments * window
      end
      if fixed or sliding then extra = extra + debt end
      used = used + permits
      keptAt, keptUsed, keptExtra, dirty = at, used, extra, true
    end
    if provisional then
      if taking and permits then
        pending = min(pending + cost, used)
      elseif verb == SETTLE then
        pending = min(max(pending - (resets == receiptResets and cost or 0), 0), used)
      end
    end

    -- Step.banIfUsedUp. The ban lasts at least until one permit is back.
    if mayBan and not asking and (refused or verb == SETTLE) and banEnd <= now and limit > 0
      and used - (verb == SETTLE and provisional and pending or 0) >= limit then
      local wait = 0
      if fixed then
        wait = (opens and closes or at + window) - now
        if extra >= limit then
          wait = wait + min((floor((extra - limit) / max(used - extra, limit)) + 1) * window, LONGEST_WAIT)
          -- Only Go knows where a calendar's later periods end. It adds what is missing.
          if opens then wait = wait - window / 2 end
        end
      elseif sliding then
        local last, i, start, held = (used - limit) % (used - extra), 1
        repeat
          start, held, i = read('<dd', log, i)
          last = last - held
        until last < 0
        wait = start + (floor((used - limit) / (used - extra)) + 1) * window - now
      elseif bucket then
        wait = mulDiv(used - limit, window, window - extra + refill - 1, refill) + at - now
      end
      if now >= banEnd + longestBan then level = 0 end
      level = min(level + 1, (#order + 1 - bansAt) / 8)
      banEnd = now + max(read('<d', order, bansAt + (level - 1) * 8), min(wait, LONGEST_WAIT))
      outcome, dirty = BANNED, true
    end

    -- As Table.sweepShard, find an instant from which no tier could tell the record from a new one.
    local idle = 0
    if keptUsed == 0 then
      log = ''
    elseif bucket then
      idle = keptAt + keptUsed * window / slowest
    elseif leased then
      idle = now + keptExtra - clock
    else
      idle = (sliding and read('<d', log, #log - 15) or keptAt) + window
      if opens then
        local middle = keptAt + window / 2
        idle = middle <= opens and opens or middle <= closes and closes or idle + window
      end
      if keptExtra > 0 then idle = idle + (keptExtra / max(keptUsed - keptExtra, 1) + 1.5) * window end
    end
    if not deciding and verb == RESET and not leased then -- Step.wipe
      if used > 0 then resets, wipedUntil = resets + 1, max(wipedUntil, min(idle, now + LONGEST_WAIT)) end
      keptUsed, log, idle = 0, '', 0
    end
    local penalised = banEnd ~= 0 or pending > 0 or resets > 0
    if penalised then idle = max(idle, wipedUntil, level > 0 and banEnd + longestBan or banEnd) end
    if idle > now + LONGEST_WAIT then idle = now + LONGEST_WAIT end

    -- Put the record back.
    if idle > expires or dirty and (manual or idle < expires - 2 * SPARE) then
      expires, dirty = (idle > now and idle - idle % 1 or now) + SPARE, true
      expiries[k] = (expires - now + clock + (manual and MANUAL_SPARE or 0)) / 1e3 + 1
    end
    if dirty then
      if penalised then
        record = pack('<ddddHddddd', keptAt, keptUsed, keptExtra, expires, (PENALTY_SIZE + #log) / 8,
          banEnd, level, pending, resets, wipedUntil)
      else
        record = keptUsed > 0 and pack('<ddddH', keptAt, keptUsed, keptExtra, expires, #log / 8)
      end
      if log ~= '' then record = record .. log end
      records[k] = record
    end

    if not asking then
      reply[replied + 1], reply[replied + 2], replied = outcome, record or string.rep('\0', RECORD_HEAD), replied + 2
    end
  end
  position, inCall = after, following > 0 or asking
  if asking and following == 0 then position, asking = callAt, false end
end

-- Formatting a number costs half as much as a write, and keys of one batch often expire together.
local formatted, expiryText
for k = 1, #KEYS do
  local key, record, before, expiry, lease = KEYS[k], records[k], stored[k], expiries[k], leases and leases[k]
  if expiry and record and expiry ~= formatted then formatted, expiryText = expiry, string.format('%.0f', expiry) end
  if not record then
    if before or lease then call('DEL', key) end
  elseif hashes and hashes[k] then
    if lease and lease[2] then
      call('HSET', key, '', record, lease[1], lease[2])
    else
      if lease then call('HDEL', key, lease[1]) end
      if record ~= before then call('HSET', key, '', record) end
    end
    if expiry then call('PEXPIREAT', key, expiryText) end
  elseif expiry then
    call('SET', key, record, 'PXAT', expiryText)
  elseif record == before then -- only looked at
  elseif #record == #before then
    call('SETRANGE', key, '0', record)
  else
    call('SET', key, record, 'KEEPTTL')
  end
end
return table.concat(reply)
