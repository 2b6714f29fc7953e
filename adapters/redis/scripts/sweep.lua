-- ARGV: idle since, page size.
-- Returns {threads looked at, threads deleted}.
-- A thread stays in the idle set when it wakes, which spares Submit a command. Here it is dropped
-- from the set, and its next release puts it back.
local idle = prefix .. 'idle:' .. FORMAT
local ids = redis.call('ZRANGEBYSCORE', idle, '-inf', '(' .. ARGV[1], 'LIMIT', '0', ARGV[2])
local deleted = 0
for _, id in ipairs(ids) do
  local thread = prefix .. 'thread:' .. id
  -- Whatever has a lease, a timer or an input is in a due set.
  if redis.call('HGET', thread, 'format') == FORMAT and not redis.call('ZSCORE', due_key(id, FORMAT), id) then
    redis.call('UNLINK', thread, prefix .. 'transcript:' .. id)
    deleted = deleted + 1
  end
end
in_pieces('ZREM', idle, ids, 1, #ids)
return {#ids, deleted}
