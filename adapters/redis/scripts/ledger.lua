-- held has the sum of the reservations on each counter, so that checking one costs the same however
-- many there are. reservations has, for each, the fields of held and the amounts that undo it.
local held, reservations, lapses = prefix .. 'held', prefix .. 'reservations', prefix .. 'lapses'

local function drop_reservation(id)
  local undo = cjson.decode(redis.call('HGET', reservations, id) or '[]')
  for i = 1, #undo, 2 do
    if redis.call('HINCRBY', held, undo[i], undo[i + 1]) == 0 then
      redis.call('HDEL', held, undo[i])
    end
  end
  redis.call('HDEL', reservations, id)
  redis.call('ZREM', lapses, id)
end
