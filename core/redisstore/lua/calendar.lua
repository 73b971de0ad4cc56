-- A fixed window on a calendar. Only Go knows time zones, so an order brings the
-- three periods around the server's likely time, and the server's clock picks one.

--: begin
do
  local from, to
  from, to, position = read('<dd', entries, position)
  if clock < from or clock >= to then return reply[1] end -- Go guessed wrong, and will try again
end

--: order
do
  local previous, start, finish, following
  previous, start, finish, following, cursor = read('<dddd', order, cursor)
  if start == finish then -- this order has no calendar
  elseif now < start then
    opens, closes = previous, start
  elseif now < finish then
    opens, closes = start, finish
  else
    opens, closes = finish, following
  end
  opening = opens
end
