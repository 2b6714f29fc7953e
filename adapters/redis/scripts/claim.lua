-- ARGV: now, lease end, fence, most threads to claim, platforms...
-- Returns {when the first thread left is due or nil, claimed thread...}.
local now, lease_end, fence, most = tonumber(ARGV[1]), ARGV[2], ARGV[3], tonumber(ARGV[4])
local reply, queue = {false}, {}

for i = 5, #ARGV do
  local due = due_key(ARGV[i], FORMAT)
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', due, lease_end, lease_end)) do
    if redis.call('HGET', prefix .. 'thread:' .. id, 'fence') == fence then -- claimed by an earlier run
      reply[#reply + 1] = read_thread(id)
    end
  end
  local head = redis.call('ZRANGE', due, 0, most, 'WITHSCORES')
  for j = 1, #head, 2 do
    queue[#queue + 1] = {id = head[j], at = tonumber(head[j + 1]), due = due}
  end
end
table.sort(queue, function(a, b) return a.at < b.at end)

for _, entry in ipairs(queue) do
  if entry.at > now or #reply > most then
    reply[1] = entry.at
    break
  end
  local thread = prefix .. 'thread:' .. entry.id
  local held, failures = unpack(redis.call('HMGET', thread, 'fence', 'failures'))
  if held then
    redis.call('HSET', thread, 'fence', fence, 'failures', held == '' and failures or failures + 1)
    redis.call('ZADD', entry.due, lease_end, entry.id)
    reply[#reply + 1] = read_thread(entry.id)
  else -- deleted by hand; it must not block the threads behind it
    redis.call('ZREM', entry.due, entry.id)
  end
end
return reply
