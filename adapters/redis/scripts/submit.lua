-- ARGV: thread id, key, data, now, dedupe window, '1' for only-if-known, lease end or '', token, channel.
-- The token marks this call, and is the fence if it claims.
-- Returns {0} if dropped, {1} if accepted, {1, claimed thread} if it also claimed.
local id, key, data, now, window, only_if_known, lease_end, token, channel = unpack(ARGV)
local thread = prefix .. 'thread:' .. id
local seen = prefix .. 'seen:' .. #id .. ':' .. id .. ':' .. key

local earlier = redis.call('GET', seen)
if earlier then
  local at, by = string.match(earlier, '^(.*) (.*)$')
  if at + window > tonumber(now) then
    -- WAIT covers only what its own connection wrote, and the first try may not be durable yet.
    redis.call('PEXPIRE', seen, window)
    if by ~= token then
      return {0}
    elseif redis.call('HGET', thread, 'fence') == token then
      return {1, read_thread(id)}
    end
    return {1}
  end
end

local format, fence, failures, last = unpack(redis.call('HMGET', thread, 'format', 'fence', 'failures', 'last_input'))
if not format and only_if_known == '1' then
  return {0}
end
redis.call('SET', seen, now .. ' ' .. token, 'PX', window)

local new, leased = not format, fence and fence ~= ''
format, failures = format or FORMAT, tonumber(failures) or 0
local due = due_key(id, format)
local claims = lease_end ~= '' and tonumber(format) <= tonumber(FORMAT)
  and not (leased and tonumber(redis.call('ZSCORE', due, id)) > tonumber(now))
if claims then
  fence, failures = token, leased and failures + 1 or failures
end
local seq = tostring((last or 0) + 1)
redis.call('HSET', thread, 'format', format, 'fence', fence or '', 'failures', failures, 'last_input', seq, 'input:' .. seq, data)

if claims then
  redis.call('ZADD', due, lease_end, id)
  return {1, new and {id, 0, 0, false, false, {0, data}} or read_thread(id)}
elseif leased then
  signal(channel, cjson.encode({kind = 'input', thread = id}))
else
  redis.call('ZADD', due, 'LT', now, id)
  signal(channel)
end
return {1}
