-- ARGV: tag, where to start as ZRANGEBYLEX writes it, page size.
-- Returns {the page's last thread id, state...}, or {} after the last page.
local ids = redis.call('ZRANGEBYLEX', prefix .. 'tag:' .. ARGV[1], ARGV[2], '+', 'LIMIT', '0', ARGV[3])
local reply = {ids[#ids]}
for _, id in ipairs(ids) do
  reply[#reply + 1] = redis.call('HGET', prefix .. 'thread:' .. id, 'state') or nil
end
return reply
