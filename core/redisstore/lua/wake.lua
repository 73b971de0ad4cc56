-- Tells the instances that wait for a key that its permits may have come back. Until the
-- note watch there may be some: see turns.lua, which sets it, and watch.go, which listens.

--: conclude
if notes and notes.watch and not deciding and verb ~= RENEW then
  if notes.watch < clock then
    notes.watch = nil
  else
    -- A user who may not publish may not subscribe either, and then the waiters poll.
    redis.pcall('PUBLISH', string.match(KEYS[k], '^[^{]*') .. 'wake', KEYS[k])
  end
end
