-- A bucket whose limit an override has changed: the twin of Rule.Rescaled.

--: declare
local rescaled

--: order
rescaled, cursor = read('<d', order, cursor)

--: advance
if at < rescaled then used = math.min(used, limit) end
