-- ARGV: thread id, fence, the last input not wanted.
-- Returns the inbox, or {} if the lease is lost.
local thread = prefix .. 'thread:' .. ARGV[1]
local fence, consumed, last = unpack(redis.call('HMGET', thread, 'fence', 'consumed', 'last_input'))
if fence ~= ARGV[2] then
  return {}
end
return read_inbox(thread, math.max(tonumber(consumed) or 0, tonumber(ARGV[3])), tonumber(last))
