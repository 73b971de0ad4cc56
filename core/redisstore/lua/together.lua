-- A take of several entries is all or nothing. The loop goes over such a call twice:
-- first asking, to find out whether to charge, and then in earnest.

--: declare
local inCall, callAt

--: entry
if not inCall then callAt, asking, charge = position, following > 0 and deciding, true end

--: next
inCall = following > 0 or asking
if asking and following == 0 then position, asking = callAt, false end
