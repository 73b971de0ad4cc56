-- A script with this part runs on a server whose memory is full. It decides the keys that
-- exist, and makes no key for a new caller: those are what a flood fills the server with.

--: screen
if not record and not outcome and (taking and cost > 0 and cost <= limit or verb == ADD and change > 0) then
  outcome = '\252'
end
