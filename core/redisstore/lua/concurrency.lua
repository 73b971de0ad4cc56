-- Concurrency. A key is a hash, with its record under '' and a field (permits, lapses) for
-- each lease. Leases run on the server's clock alone, and window is their length.
-- at is when to look for lapsed leases, and extra is when the last one lapses.

--: declare
local leased, leaseID
-- hashes marks the keys that have been fetched. A key's latest change to a
-- lease waits in leases, as {field, value or false}, to be saved with its record.
local hashes, leases = {}, {}

--: order
leased = kind == 4

--: entry
if leased then leaseID, after = sub(entries, after, after + 15), after + 16 end

--: fetch
if leased then
  local lease = leases[k]
  if not hashes[k] then
    hashes[k], stored[k] = true, call('HGET', KEYS[k], '')
    records[k] = stored[k]
  elseif lease then -- what follows may read it
    if lease[2] then call('HSET', KEYS[k], lease[1], lease[2]) else call('HDEL', KEYS[k], lease[1]) end
    leases[k] = nil
  end
end

--: advance
-- No lease can lapse later than a new one would, unless the clock has gone back.
if leased and used > 0 and (clock >= at and verb ~= RENEW or extra > clock + window) then
  local fields = call('HGETALL', KEYS[k])
  extra = math.min(extra, clock + window)
  at, used = extra, 0
  for i = 1, #fields, 2 do
    if fields[i] ~= '' then
      local held, lapses = read('<dd', fields[i + 1])
      if lapses <= clock then
        call('HDEL', KEYS[k], fields[i])
      else
        if lapses > extra then call('HSET', KEYS[k], fields[i], pack('<dd', held, extra)) end
        at, used = math.min(at, lapses), used + held
      end
    end
  end
  at = math.max(at, clock + math.floor(window / 30))
  keptAt, keptUsed, keptExtra, dirty = at, used, extra, true
end

--: amend
if leased and (verb == SETTLE or verb == RENEW) then permits = cost + change end

--: take
if leased then -- the permits are the new size of one lease
  local lapses, before = clock + window, not taking and call('HGET', KEYS[k], leaseID)
  if permits > 0 then
    leases[k] = {leaseID, pack('<dd', permits, lapses)}
    at, extra = used > 0 and at < lapses and at or lapses, extra > lapses and extra or lapses
  elseif before then
    leases[k] = {leaseID, false}
  end
  if before then used = used - read('<d', before) end
end

--: idle
if leased then idle = now + keptExtra - clock end

--: save
if hashes[k] and record then
  local lease = leases[k]
  if lease and lease[2] then
    call('HSET', key, '', record, lease[1], lease[2])
  else
    if lease then call('HDEL', key, lease[1]) end
    if record ~= before then call('HSET', key, '', record) end
  end
  if expiry then call('PEXPIREAT', key, expiryText) end
  record = nil
end
