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
local LAYOUT = '<ddddHddddddI8'
-- An older release must take the last two numbers, and notes, for segments that are long over and
-- hold nothing. So touched is -1 less the instant of the latest take, and definitions count from UNDEFINED.
local UNDEFINED, UNDEFINED_END = 2^48, 2^49
-- SPARE lets most writes keep a key's expiry. A manual clock may stand still, so its keys last longer.
local SPARE, MANUAL_SPARE = 1e6, 3600e6

--: read
local keptAt, keptUsed, keptExtra, expires, more, banEnd, level, pending, generation, serial, touched, definition
local size, log, notes, dirty = record and #record or 0, ''
if size >= RECORD_SIZE then
  keptAt, keptUsed, keptExtra, expires, more, banEnd, level, pending, generation, serial, touched, definition = read(LAYOUT, record)
end
if definition and definition >= UNDEFINED and definition < UNDEFINED_END and size == RECORD_HEAD + 8 * more then
  if size > RECORD_SIZE then
    log = sub(record, RECORD_SIZE + 1)
    while string.byte(log, 16) == 0 do -- a note; a segment's permits would not end in a zero byte
      local value, name = read('<ds', log)
      notes = notes or {}
      notes[name], log = -1 - value, sub(log, 17)
    end
  end
else
  banEnd, level, pending, generation, serial, touched, definition, more = 0, 0, 0, 0, 0, -1, UNDEFINED, nil
  if size >= RECORD_HEAD then keptAt, keptUsed, keptExtra, expires, more = read('<ddddH', record) end
  if more and size == RECORD_HEAD + 8 * more and (more % 2 == 0 or size >= PENALTY_END) then
    -- An older release wrote it.
    log = sub(record, RECORD_HEAD + 1)
    if more % 2 == 1 then
      banEnd, level, pending, generation, serial = read('<ddddd', log)
      log = sub(record, PENALTY_END + 1)
    end
    -- A record without a serial may have had one. Counting on from the clock keeps it from seeming to go back.
    if serial == 0 then serial, dirty = clock, true end
  else
    -- A value that is no record counts as missing, rather than fail the whole batch.
    record, keptAt, keptUsed, keptExtra, expires, generation = false, 0, 0, 0, 0, clock - clock % GENERATION_STEP
  end
end

--: screen
-- The sender says which record it saw last. If this one does not follow from that, the sender has to restore it first.
local seenGeneration, seenSerial, markEnd = read('<dd', entries, after)
after = markEnd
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
  record = pack(LAYOUT, keptAt, keptUsed, keptExtra, expires, 7 + #log / 8, banEnd, level, pending, generation, serial, touched, definition)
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
