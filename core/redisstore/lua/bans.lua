-- Bans that a policy starts by itself: the twin of algorithm/penalty.go and Step.banIfUsedUp.

--: declare
local BANNED = '\255'
-- The order lists the lengths of banCount bans, from bansAt. Provisional permits
-- are pending from their take until their settlement, and get nobody banned.
local mayBan, provisional, longestBan, banCount, bansAt

--: order
mayBan, provisional, longestBan, banCount, bansAt = read('<BBdd', order, cursor)
mayBan, provisional, cursor = mayBan == 1, provisional == 1, bansAt + 8 * banCount

--: conclude
if provisional and taking and permits then
  pending = math.min(pending + cost, used)
elseif provisional and verb == SETTLE then
  pending = math.min(math.max(pending - (reserved and cost or 0), 0), used)
end
if mayBan and not asking and (refused or verb == SETTLE) and banEnd <= now and limit > 0
  and used - (verb == SETTLE and provisional and pending or 0) >= limit then
  -- The ban lasts at least until one permit is back.
  local wait = 0
  --> wait
  if now >= banEnd + longestBan then level = 0 end
  level = math.min(level + 1, banCount)
  banEnd = now + math.max(read('<d', order, bansAt + (level - 1) * 8), math.min(wait, LONGEST_WAIT))
  outcome, dirty = BANNED, true
end

--: keep
if level > 0 then idle = math.max(idle, banEnd + longestBan) end
