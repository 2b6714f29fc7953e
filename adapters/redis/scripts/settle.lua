-- ARGV: id, when it may be forgotten, time to live, then for each amount: period, name, amount.
if redis.call('SET', prefix .. 'settled:' .. ARGV[1], ARGV[2], 'NX', 'PX', ARGV[3]) then
  drop_reservation(ARGV[1])
  for i = 4, #ARGV, 3 do
    redis.call('HINCRBY', prefix .. 'counters:' .. ARGV[i], ARGV[i + 1], ARGV[i + 2])
  end
end
return 1
