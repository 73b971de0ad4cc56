-- Reads and writes a key's record, whose layout is in docs/redis.md. Every script has this part.
--
-- A record's generation says when it was made, and its remainder by GENERATION_STEP
-- counts the resets since. Its serial grows with every write. Together they let an
-- instance tell a record that has moved on from one that Redis has lost.
--
-- Notes are named numbers that few records have, such as notes.reset. A name has at
-- most 6 letters, and a value is a whole number from 0. A part that sets one also sets dirty.

--: declare
local RECORD_HEAD, PENALTY_END, RECORD_SIZE, GENERATION_STEP = 34, 74, 90, 1024
local LOST = '\253'
-- STAMP ends the pair that holds the latest take and the definition. Older records lack that pair.
local STAMP = 65536
-- SPARE lets most writes keep a key's expiry. A manual clock may stand still, so its keys last longer.
local SPARE, MANUAL_SPARE = 1e6, 3600e6

--: read
local keptAt, keptUsed, keptExtra, expires, more, banEnd, level, pending, generation, serial, touched, definition, stamp
local size, log, notes, dirty = record and #record or 0, '', nil, false
if size >= RECORD_SIZE then
  keptAt, keptUsed, keptExtra, expires, more, banEnd, level, pending, generation, serial, touched, definition, stamp =
    read('<ddddHddddddI4I4', record)
elseif size >= PENALTY_END then
  keptAt, keptUsed, keptExtra, expires, more, banEnd, level, pending, generation, serial = read('<ddddHddddd', record)
elseif size >= RECORD_HEAD then
  keptAt, keptUsed, keptExtra, expires, more = read('<ddddH', record)
end
if not more or size ~= RECORD_HEAD + 8 * more then
  -- A value that is no record counts as missing, rather than fail the whole batch.
  record, keptAt, keptUsed, keptExtra, expires, touched, definition = false, 0, 0, 0, 0, 0, 0
  banEnd, level, pending, generation, serial = 0, 0, 0, clock - clock % GENERATION_STEP, 0
else
  if more % 2 == 0 then
    banEnd, level, pending, generation, serial, touched, definition, log = 0, 0, 0, 0, 0, 0, 0, sub(record, RECORD_HEAD + 1)
  elseif stamp ~= STAMP then
    touched, definition, log = 0, 0, sub(record, PENALTY_END + 1)
  else
    touched = -1 - touched
    if size > RECORD_SIZE then
      log = sub(record, RECORD_SIZE + 1)
      while string.byte(log, 16) == 0 do -- a note; a segment's permits would not end in a zero byte
        local value, name = read('<ds', log)
        notes = notes or {}
        notes[name], log = -1 - value, sub(log, 17)
      end
    end
  end
  -- A record without a serial may have had one. Counting on from the clock keeps it from seeming to go back.
  if serial == 0 then serial, dirty = clock, true end
end

--: screen
-- The sender says which record it saw last. If this one does not follow from that, the sender has to restore it first.
local seenGeneration, seenSerial
seenGeneration, seenSerial, after = read('<dd', entries, after)
if serial < seenSerial or generation ~= seenGeneration and seenSerial > 0
  and generation - generation % GENERATION_STEP ~= seenGeneration - seenGeneration % GENERATION_STEP then
  outcome = LOST
end

--: write
-- An expiry is never brought forward: an instance that saw the record must find it, or it would restore it.
if (dirty or idle > expires) and (record or keptUsed > 0 or idle > now) then
  if idle > expires or manual then
    local wanted = (idle > now and idle - idle % 1 or now) + SPARE
    if wanted > expires then expires = wanted end
    expiries[k] = (expires - now + clock + (manual and MANUAL_SPARE or 0)) / 1e3 + 1
  end
  serial = serial + (permits and permits > 0 and permits or absorbed + 1)
  -- A reader that knows no serials takes this number for an instant until which to keep the key.
  if banEnd > serial then serial = banEnd end
  if notes then
    for name, value in pairs(notes) do log = pack('<d', -1 - value) .. name .. string.rep('\0', 8 - #name) .. log end
  end
  record = pack('<ddddHddddddI4I4', keptAt, keptUsed, keptExtra, expires, 7 + #log / 8,
    banEnd, level, pending, generation, serial, -1 - touched, definition, STAMP)
  if log ~= '' then record = record .. log end
  records[k] = record
end

--: finish
-- Formatting a number costs half as much as a write, and the keys of a batch often expire together.
local formatted, expiryText
for k = 1, keyCount do
  local key, record, before, expiry = KEYS[k], records[k], stored[k], expiries[k]
  if expiry and expiry ~= formatted then formatted, expiryText = expiry, string.format('%.0f', expiry) end
  --> save
  if not record then -- there is nothing to keep, or a part has saved it
  elseif expiry then
    call('SET', key, record, 'PXAT', expiryText)
  elseif record == before then -- it was only looked at
  elseif #record == #before then
    call('SETRANGE', key, '0', record)
  else
    call('SET', key, record, 'KEEPTTL')
  end
end
