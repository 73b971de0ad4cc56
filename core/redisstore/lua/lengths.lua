-- Lets two versions of a sliding window share a key, as they do in a rolling deploy from
-- an hour to a minute. If the shorter one dropped the segments that it no longer counts, the
-- longer one would grant its whole limit again every minute.
--
-- A sliding window's definition is its length. A version that meets a longer one's record leaves
-- its expired segments at the front of the log, where only the longer one counts them:
--
--   long   the longer length
--   older  how many segments those are
--   spent  their permits, which the record's use includes
--   till   when they are dropped

--: adopt
local older, spent = '', 0
if sliding and (notes or definition ~= UNDEFINED + window) then
  local length, before = math.min(window, UNDEFINED - 1), definition - UNDEFINED
  notes, definition, dirty = notes or {}, UNDEFINED + length, dirty or before ~= length
  if before > length then notes.long, notes.till = math.max(notes.long or 0, before), expires end
  if notes.long and length >= notes.long then
    notes.long, notes.older, notes.spent, notes.till, dirty = nil, nil, nil, nil, true
  elseif notes.long then
    local size = 16 * (notes.older or 0)
    older, log, spent = sub(log, 1, size), sub(log, size + 1), notes.spent or 0
    keptUsed = keptUsed - spent
    -- Segments close together become one, at the later start, so that there are never many.
    local grain = notes.long / 64
    -- With debt, a segment that expires is spent again, and so stays in the count.
    while keptExtra == 0 and log ~= '' and now - read('<d', log) >= window do
      local start, held = read('<dd', log)
      log, keptUsed, spent, dirty = sub(log, 17), keptUsed - held, spent + held, true
      if older ~= '' then
        local previous, itsPermits = read('<dd', older, #older - 15)
        if math.floor(previous / grain) >= math.floor(start / grain) then older, held = sub(older, 1, -17), held + itsPermits end
      end
      older = older .. pack('<dd', start, held)
    end
  end
end

--: keep
if sliding and notes and notes.long then
  local MOST_USE = 4e15
  -- A log must be in order, which a clock that has gone back would upset.
  local disordered = older ~= '' and log ~= '' and read('<d', older, #older - 15) >= read('<d', log)
  if verb == RESET or now >= notes.till or disordered or keptUsed + spent > MOST_USE then
    notes.long, notes.older, notes.spent, notes.till, dirty = nil, nil, nil, nil, true
  else
    log, keptUsed, notes.older, notes.spent = older .. log, keptUsed + spent, #older / 16, spent
  end
end
