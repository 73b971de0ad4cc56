-- The verbs that change a count without asking whether anything fits: the twin of keytable/amend.go.

--: declare
local MAX_USE = 4e15
-- change is what a settlement adds to the cost, or the length of a block. For a reset
-- or an unban it is how long some instance may remember what the key was like before.
local change, receiptAt, receiptUsed, receiptGeneration

--: order
change, cursor = read('<d', order, cursor)

--: entry
if verb == SETTLE and overTime then receiptAt, receiptUsed, receiptGeneration, after = read('<ddd', entries, after) end

--: refund
-- No refund crosses a reset.
local reserved = verb == SETTLE and overTime and (generation - receiptGeneration) % GENERATION_STEP == 0
if reserved and change < 0 then
  --> return
end

--: amend
if verb == SETTLE then
  if overTime and change > 0 then -- Rule.Owe
    permits = math.min(change, MAX_USE - used)
    debt = math.max(permits - math.max(math.max(limit, 1) - used, 0), 0)
  end
elseif verb == BLOCK then
  banEnd = now + change
elseif verb == UNBAN or verb == RESET then
  notes = notes or {}
  banEnd, level, notes.lifted = 0, 0, clock
  if verb == RESET and overTime then
    if used > 0 then
      local resets = generation % GENERATION_STEP
      generation = generation - resets + resets % (GENERATION_STEP - 1) + 1
    end
    used, keptUsed, pending, notes.reset = 0, 0, 0, clock
  end
end

--: keep
if verb == UNBAN or verb == RESET then idle = math.max(idle, now + change) end
