-- A calendar whose periods start at an anchor: the twin of algorithm/anchor.go.
-- An order brings three periods, as in calendar.lua.

--: order
do
  local _, start, finish, following
  _, start, finish, following, cursor = read('<dddd', order, cursor)
  if start ~= finish then
    opening = (now < start and start or now < finish and finish or following) - window + ANCHORED
  end
end
