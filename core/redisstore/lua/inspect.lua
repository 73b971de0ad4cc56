-- The verb that only finds out whether a record has been lost. Unlike a check, it leaves
-- the record as it is: its rule may be one that a reload has replaced since.

--: declare
local INSPECT = 102

--: screen
if verb == INSPECT and not outcome then outcome = FITS end
