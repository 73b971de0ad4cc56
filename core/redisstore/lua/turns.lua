-- Has the instances that wait for a key take turns, or the one nearest to Redis would get every permit.
--
-- Of the instances whose waiters have been refused, the one that has gone unserved for longest has
-- the turn. Its notes are turn (the instance), since (when it was last served) and need (the permits
-- to leave for it). The first time that another is refused for its sake, it has until due to take them.

--: declare
local TURN_GRACE, WATCH_FOR = 9e4, 8e6
-- engine is 0 in an order whose request cannot wait, and queued is 0 in one that is not a waiter's.
local engine, queued, unserved

--: order
engine, queued, unserved, cursor = read('<ddd', order, cursor)

--: refuse
if engine > 0 and deciding then
  local holder = notes and notes.turn
  local yields = holder and holder ~= engine and notes.since < clock - unserved and (notes.due or clock) >= clock
  if yields and taking and not refused and cost > 0 and cost > limit - used - notes.need then
    refused = true
    if not notes.due then notes.due, dirty = clock + TURN_GRACE, true end
  end
  if asking then
  elseif refused and queued > 0 then
    notes, dirty = notes or {}, true
    notes.watch = clock + WATCH_FOR
    if not yields then
      notes.turn, notes.since, notes.due = engine, clock - unserved, nil
      notes.need = math.max(math.min(queued, math.floor(limit / 2)), cost)
    end
  elseif holder and not refused and (holder == engine or (notes.due or clock) < clock) then
    notes.turn, notes.since, notes.need, notes.due, dirty = nil, nil, nil, nil, true
  end
end
