-- Reads or edits the lists of store.Lists. It uses only the commands that the counters need.
--
-- A list is a hash. The field with the empty name holds the header: the version, the number of
-- entries, and when the last of them expires. Every other field is an entry: the version at which
-- it was written, when it expires, and then its value. Instants are Unix milliseconds.

local HEADER_FIELD = ''
local HEADER, ENTRY = '<ddd', '<dd'

local time = redis.call('TIME')
local micros = time[1] * 1000000 + time[2]
local now = math.floor(micros / 1000)

-- Lua's own conversion keeps only 14 digits.
local function digits(number)
  return string.format('%.0f', number)
end

local function read_header(key)
  local packed = redis.call('HGET', key, HEADER_FIELD)
  if not packed then
    return {version = 0, count = 0, expires = 0}
  end
  local version, count, expires = struct.unpack(HEADER, packed)
  return {version = version, count = count, expires = expires}
end

local function write_header(key, header)
  if header.count == 0 then
    redis.call('DEL', key)
    return
  end
  redis.call('HSET', key, HEADER_FIELD, struct.pack(HEADER, header.version, header.count, header.expires))
  redis.call('PEXPIREAT', key, digits(header.expires))
end

local function read_entries(key)
  local fields, entries = redis.call('HGETALL', key), {}
  for i = 1, #fields, 2 do
    if fields[i] ~= HEADER_FIELD then
      local written, expires, value_at = struct.unpack(ENTRY, fields[i + 1])
      entries[#entries + 1] = {id = fields[i], written = written, expires = expires, value = fields[i + 1]:sub(value_at)}
    end
  end
  return entries
end

-- make_room drops what has expired, and then the oldest entries if it may. It drops a quarter
-- of the list, so that the next edits need not read all of it again.
local function make_room(key, header, edit)
  local live = {}
  for _, entry in ipairs(read_entries(key)) do
    if entry.expires > now then
      live[#live + 1] = entry
    else
      redis.call('HDEL', key, entry.id)
    end
  end
  header.count = #live
  if not edit.evict or #live < edit.capacity then
    return
  end
  table.sort(live, function(a, b) return a.written < b.written end)
  header.count = math.floor(edit.capacity * 3 / 4)
  for i = 1, #live - header.count do
    redis.call('HDEL', key, live[i].id)
  end
end

-- put returns false if the list is full.
local function put(key, header, edit)
  if not redis.call('HGET', key, edit.id) and header.count >= edit.capacity then
    make_room(key, header, edit)
    if header.count >= edit.capacity then
      return false
    end
  end
  local expires = now + edit.ttl
  header.count = header.count + redis.call('HSET', key, edit.id, struct.pack(ENTRY, header.version, expires) .. edit.value)
  header.expires = math.max(header.expires, expires)
  return true
end

-- edit_lists has five arguments for each key. It returns the keys of the lists that were full.
local function edit_lists()
  local full = {}
  for i, key in ipairs(KEYS) do
    local id, value, ttl, capacity, evict = unpack(ARGV, 5 * i - 3, 5 * i + 1)
    local edit = {id = id, value = value, ttl = tonumber(ttl), capacity = tonumber(capacity), evict = evict == '1'}
    local header = read_header(key)
    -- Versions follow the clock, so that a list which expires and comes back does not repeat one.
    header.version = math.max(header.version + 1, micros)
    if edit.ttl <= 0 then
      header.count = header.count - redis.call('HDEL', key, id)
    elseif not put(key, header, edit) then
      full[#full + 1] = key
    end
    write_header(key, header)
  end
  return full
end

-- read_list returns the version, and then the id, value and time left of each entry.
local function read_list(key, known_version)
  local version = read_header(key).version
  local reply = {digits(version)}
  if version == known_version then
    return reply
  end
  for _, entry in ipairs(read_entries(key)) do
    if entry.expires > now then
      reply[#reply + 1] = entry.id
      reply[#reply + 1] = entry.value
      reply[#reply + 1] = digits(entry.expires - now)
    end
  end
  return reply
end

if ARGV[1] == 'edit' then
  return edit_lists()
end
return read_list(KEYS[1], tonumber(ARGV[2]))
