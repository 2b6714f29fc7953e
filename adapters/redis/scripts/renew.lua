-- ARGV: lease end, then a thread id and a fence for each lease.
-- Returns for each lease the thread's last input, or 0 if the lease is lost.
local reply = {}
for i = 2, #ARGV, 2 do
  local id = ARGV[i]
  local fence, last = unpack(redis.call('HMGET', prefix .. 'thread:' .. id, 'fence', 'last_input'))
  if fence == ARGV[i + 1] then
    redis.call('ZADD', due_key(id, FORMAT), ARGV[1], id)
    reply[#reply + 1] = tonumber(last)
  else
    reply[#reply + 1] = 0
  end
end
return reply
