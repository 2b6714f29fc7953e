-- ARGV: key, value, '1' to delete the key.
-- It writes even to delete a key that is gone: WAIT covers only what its own connection wrote, and
-- the first try may not be durable yet.
local values = prefix .. 'values'
redis.call('HSET', values, ARGV[1], ARGV[2])
if ARGV[3] == '1' then
  redis.call('HDEL', values, ARGV[1])
end
return 1
