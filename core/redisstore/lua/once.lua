-- Carries out a batch at most once, however often it is sent. The last key holds the
-- latest reply, which begins with its batch's number. send.go explains the rest.

--: begin
do
  local latest = stored[keyCount]
  if latest and read('<d', latest) >= batch then return latest end
  keyCount = keyCount - 1
end

--: finish
call('SET', KEYS[keyCount + 1], reply, 'PX', ARGV[#ARGV - 1])
