-- Goes before every script, after a line that sets FORMAT.
--
-- KEYS[1] is the prefix of one partition's keys, and is never a key itself. It routes the call, and
-- while Cluster moves the partition it is always missing, so no script runs on half of the keys.
--
-- Redis does not roll a script back, so each script checks all it needs before its first write.
-- go-redis resends a call whose reply was lost, so each script recognises its own earlier run.
-- Times are Unix milliseconds. Fences and tokens stay strings: a Lua number cannot hold them.
local prefix = KEYS[1]

local function due_key(id, format)
  return prefix .. 'due:' .. format .. ':' .. string.match(id, '^[^:]*')
end

-- Sends list[first..last] to a command in pieces, since unpack fails near 8,000 values.
local function in_pieces(command, key, list, first, last)
  local replies = {}
  for from = first, last, 1000 do
    replies[#replies + 1] = redis.call(command, key, unpack(list, from, math.min(from + 999, last)))
  end
  return replies
end

local function input_fields(after, last)
  local fields = {}
  for seq = after + 1, last do
    fields[#fields + 1] = 'input:' .. seq
  end
  return fields
end

-- An inbox is {after, data of input after+1, data of input after+2, ...}.
local function read_inbox(thread, after, last)
  local inbox = {after}
  for _, piece in ipairs(in_pieces('HMGET', thread, input_fields(after, last), 1, last - after)) do
    for _, data in ipairs(piece) do
      inbox[#inbox + 1] = data
    end
  end
  return inbox
end

-- A claimed thread is {id, failures, version, state, transcript, inbox}.
local function read_thread(id)
  local thread = prefix .. 'thread:' .. id
  local failures, version, state, start, consumed, last = unpack(
    redis.call('HMGET', thread, 'failures', 'version', 'state', 'transcript_start', 'consumed', 'last_input'))
  local transcript = start and redis.call('LRANGE', prefix .. 'transcript:' .. id, start, '-1')
  return {id, tonumber(failures), tonumber(version) or 0, state, transcript,
    read_inbox(thread, tonumber(consumed) or 0, tonumber(last))}
end

-- Signals are hints, so a user who may not publish must still be able to write.
local function signal(channel, json)
  redis.pcall('PUBLISH', channel, json or '{"kind":"due"}')
end
