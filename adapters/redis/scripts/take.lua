-- ARGV: key, limit - 1, now, when this use leaves the window, time to live, token.
-- Returns {} if the use was counted, or else {when one more would fit}.
local key, rank, now, expires, time_to_live, token = unpack(ARGV)
local uses = prefix .. 'uses:' .. key

-- One more fits once the limit-th newest use has left the window.
local frees_at = tonumber(redis.call('ZREVRANGE', uses, rank, rank, 'WITHSCORES')[2])
if frees_at and frees_at > tonumber(now) and not redis.call('ZSCORE', uses, token) then
  return {frees_at}
end
redis.call('ZADD', uses, expires, token)
redis.call('ZREMRANGEBYSCORE', uses, '-inf', now)
redis.call('PEXPIRE', uses, time_to_live)
return {}
