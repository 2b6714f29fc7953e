-- ARGV: thread id.
-- Returns 1 if the thread is gone, or 0 if it is busy.
local format = redis.call('HGET', prefix .. 'thread:' .. ARGV[1], 'format') or FORMAT
return delete_if_idle(ARGV[1], format) and 1 or 0
