-- Lets two versions of a fixed window share a key, as they do in a rolling deploy from
-- days to months. If each reset the count by its own periods, they would wipe each other's.
--
-- A definition is a number for one way of cutting time into windows, and is odd for a calendar.
-- The record's count belongs to the definition that came last. That of the one before is set
-- aside in notes, follows every change, and is taken up again if its definition returns:
--
--   def             the definition
--   at, used, debt  its count
--   base            its use when it was set aside
--   till            when it is dropped

--: declare
local wanted

--: order
wanted, cursor = read('<d', order, cursor)
wanted = UNDEFINED + wanted

--: adopt
if fixed and definition ~= wanted then
  if definition ~= UNDEFINED then
    notes = notes or {}
    -- recent is the most that the other definition can have granted in this one's present window.
    local otherAt, otherUsed, otherDebt, recent = keptAt, keptUsed, keptUsed > 0 and keptExtra or 0, keptUsed
    if notes.def == wanted and now < notes.till then
      keptAt, keptUsed, keptExtra = notes.at, notes.used, notes.debt
      recent = math.min(math.max(keptUsed - notes.base, 0), otherUsed)
    elseif not opens and definition % 2 == 0 then
      recent = 0 -- a plain window whose length is edited runs from its start, as it does in memory
    end
    notes.def, notes.till, notes.base = definition, expires, otherUsed
    notes.at, notes.used, notes.debt, dirty = math.max(otherAt, 0), otherUsed, otherDebt, true

    local at, used, extra = keptAt, keptUsed, keptExtra
    --> advance
    if recent > used and -1 - touched >= (opening or now - window + 1) then
      if used == 0 then at, extra = opening or -1 - touched, 0 end
      keptAt, keptUsed, keptExtra = at, recent, extra
    end
  end
  definition = wanted
end
local usedBefore = keptUsed

--: refund
local refunded = usedBefore - keptUsed

--: conclude
if notes and notes.def then
  if verb == RESET or now >= notes.till then
    notes.def, notes.till, notes.base, notes.at, notes.used, notes.debt = nil
  else
    notes.used = math.min(math.max(notes.used - refunded + (permits or absorbed), 0), 4e15)
    notes.debt = math.max(notes.debt - refunded, 0)
  end
end
