-- The verbs that bring use which Redis does not have. ADD brings what an instance granted
-- by itself during an outage, and RESTORE what a record held before Redis lost it.
-- Each algorithm's "absorb" section places the missing permits, and may lower their number.

--: declare
-- other has the fields of otherCount in wire.go.
local other

--: entry
if verb == ADD or verb == RESTORE then
  other = {}
  other.at, other.used, other.extra, other.ends, other.when, other.banEnd, other.level,
    other.generation, other.serial, other.kept, other.touched, other.aside, other.log, after = read('<dddddddddddc48I4c0', entries, after)
  receiptAt, receiptUsed = other.at, other.kept
end

--: refund
if verb == ADD and change < 0 and (notes and notes.reset or 0) <= other.when then
  --> return
end

--: amend
if verb == ADD or verb == RESTORE then
  local known = notes or {}
  local missing, isNews = now < other.ends and other.used or 0, true
  if (known.reset or 0) > other.when then
    isNews = false
  elseif verb == RESTORE then
    -- Several instances may restore one record, each from its own last sight of it.
    local origin, otherOrigin = generation - generation % GENERATION_STEP, other.generation - other.generation % GENERATION_STEP
    if record and origin == otherOrigin then -- a replica, or a saved file, that was behind
      missing, isNews = missing - used, serial < other.serial
    elseif known.from == otherOrigin and known.under == definition then -- another instance has restored an earlier or a later sight
      missing, isNews = math.min(missing, other.kept - known.amount), known.upto < other.serial
    elseif known.from or origin < otherOrigin then -- the two may overlap, so the greater stands
      missing = missing - used
      isNews = missing > 0 or other.banEnd > banEnd
    else -- all that this record holds came after the loss
      -- An origin before the other's says that it is included, also if an older release drops the notes.
      generation = math.max(other.generation - GENERATION_STEP, other.generation % GENERATION_STEP)
    end
    if isNews and origin ~= otherOrigin then
      notes, known.from, known.upto, known.amount, known.under = known, otherOrigin, other.serial, other.kept, definition
    end
    serial = math.max(serial, other.serial)
  end

  if isNews and missing > 0 then
    missing = math.min(missing, MAX_USE - used)
    --> absorb
    absorbed, used = missing, used + missing
    if missing > 0 then keptAt, keptUsed, keptExtra, touched = at, used, extra, math.min(touched, -1 - other.touched) end
  end
  other.isNews = isNews
  if isNews and other.banEnd > banEnd and (known.lifted or 0) <= other.when then
    banEnd, level = other.banEnd, math.max(level, other.level)
  end
end

--: keep
-- The other record may have had a second count: see definitions.lua.
if verb == RESTORE and other.isNews then
  local def, till, base, asideAt, asideUsed, asideDebt = read('<dddddd', other.aside)
  asideUsed = asideUsed + math.max(used - other.used, 0) -- with what was granted after the loss
  if def > 0 and def ~= definition and now < till and not (notes and notes.def == def and notes.used >= asideUsed) then
    notes = notes or {}
    notes.def, notes.till, notes.base, notes.at, notes.used, notes.debt = def, till, base, asideAt, asideUsed, asideDebt
    idle = math.max(idle, till - SPARE)
  end
end
