-- ARGV: id, now, when it lapses, then for each hold: period, name, limit, amount, minus the amount.
-- Returns {1, -1} if granted, or else {0, the index of the first spent hold or -1}.
local id, now, lapses_at = unpack(ARGV, 1, 3)
for _, lapsed in ipairs(redis.call('ZRANGEBYSCORE', lapses, '-inf', now)) do
  drop_reservation(lapsed)
end
if redis.call('ZSCORE', lapses, id) or redis.call('EXISTS', prefix .. 'settled:' .. id) == 1 then
  return {1, -1}
end

local function held_field(i)
  return #ARGV[i] .. ':' .. ARGV[i] .. ':' .. ARGV[i + 1]
end

local fits, undo = true, {}
for i = 4, #ARGV, 5 do
  local room = ARGV[i + 2] - (redis.call('HGET', prefix .. 'counters:' .. ARGV[i], ARGV[i + 1]) or 0)
  if room <= 0 then
    return {0, (i - 4) / 5}
  end
  fits = fits and tonumber(redis.call('HGET', held, held_field(i)) or 0) < room
  undo[#undo + 1] = held_field(i)
  undo[#undo + 1] = ARGV[i + 4]
end
if not fits then
  return {0, -1}
end
redis.call('HSET', reservations, id, cjson.encode(undo))
redis.call('ZADD', lapses, lapses_at, id)
for i = 4, #ARGV, 5 do
  redis.call('HINCRBY', held, held_field(i), ARGV[i + 3])
end
return {1, -1}
