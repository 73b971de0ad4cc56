-- Carries out a batch of operations as one atomic step. It is the twin of
-- core/internal/algorithm and keytable, which explain the arithmetic. Times are
-- microseconds. wire.go describes the arguments and the reply.
--
-- This file is the outline, and the other files are its parts. A line "--> stage"
-- stands for every section that begins with "--: stage" in the parts that the
-- batch needs (see script.go). A section shares the locals of the place where it
-- lands. Sections are not functions, because Redis would build those at every call.
local TAKE, CHECK, SETTLE, RESET, UNBAN, BLOCK, ADD, RENEW, RESTORE = 0, 1, 2, 3, 4, 5, 6, 100, 101
local REFUSED, GRANTED, FITS = '\0', '\1', '\254'
local LONGEST_WAIT = 31536e11
local call, pack, read, sub = redis.call, struct.pack, struct.unpack, string.sub
local KEYS, ARGV = KEYS, ARGV

local time = call('TIME')
local clock = time[1] * 1e6 + time[2]
local entries = ARGV[#ARGV]
local batch, position = read('<d', entries)
if batch == 0 then return '' end -- its callers gave up before it had a connection
local reply, replied = {pack('<dd', batch, clock), '', ''}, 1

-- Keys are read first and written last, once each. In between they are in records.
local keyCount, stored = #KEYS, call('MGET', unpack(KEYS))
local records, expiries = {unpack(stored)}, {}

-- The present order. Many entries share one, so it is read only when it changes.
local order, verb, taking, deciding, overTime, shadow, manual, now, limit, cost, window
-- A take charges only if charge is set. While asking, it only finds out whether it fits.
local charge, asking = true, false
--> helpers
--> declare
--> begin

while position <= #entries do
  local number, firstKey, lastKey, times, following, after = read('<HHHHH', entries, position)
  if ARGV[number] ~= order then
    local kind, cursor
    order = ARGV[number]
    kind, verb, shadow, manual, now, limit, cost, window, cursor = read('<BBBBdddd', order)
    taking, deciding, overTime, shadow, manual = verb == TAKE, verb <= CHECK, kind ~= 4, shadow == 1, manual == 1
    if not manual then now = clock end
    --> order
  end
  --> entry

  for k = firstKey, lastKey do
    --> fetch
    local record = records[k]
    --> read

    -- A part may find that the operation must not be carried out, and give the reason as its outcome.
    local outcome
    --> screen
    if outcome then
      if asking then charge = false end
    else
      --> adopt

      -- A count from the future shows that the server's clock has gone back. It is moved to the present,
      -- or nothing would come back until the clock had caught up.
      if keptAt > now and overTime and not manual then
        local before = keptAt
        --> rewind
        if banEnd > 0 then banEnd = banEnd - (before - keptAt) end
        dirty = true
      end
      --> refund

      -- Rule.Advance. Looking leaves the kept count as it is, as the next request may be of another tier.
      local at, used, extra = keptAt, keptUsed, keptExtra
      --> advance
      if used == 0 then
        at, extra, log = now, 0, ''
        --> open
      end

      -- Work out how many permits to add, and how many of them are debt. Absorbed ones were granted earlier.
      local permits, debt, absorbed = nil, 0, 0
      local refused = deciding and (banEnd > now or (cost > limit - used and cost > 0))
      --> refuse
      outcome = REFUSED
      if asking then
        charge = charge and (shadow or not refused)
      elseif not deciding then
        dirty = true
        --> amend
      elseif not refused then
        outcome = FITS
        if taking and charge and cost > 0 then
          outcome, permits = GRANTED, cost
          if times > 1 then
            local granted = times * cost > limit - used and math.floor((limit - used) / cost) or times
            outcome, permits = string.char(granted), granted * cost
          end
        end
      end

      if permits then
        --> take
        used = used + permits
        keptAt, keptUsed, keptExtra, touched, dirty = at, used, extra, -1 - now, true
      end
      --> conclude

      -- Find the instant from which no tier could tell the record from a new one.
      local idle = 0
      if keptUsed > 0 then
        --> idle
      else
        log = ''
      end
      if banEnd > idle then idle = banEnd end
      --> keep
      if idle > now + LONGEST_WAIT then idle = now + LONGEST_WAIT end
      --> write
    end

    if not asking then
      reply[replied + 1], reply[replied + 2], replied = outcome, record or string.rep('\0', RECORD_HEAD), replied + 2
    end
  end
  position = after
  --> next
end

reply = table.concat(reply)
--> finish
return reply
