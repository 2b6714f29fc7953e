-- ARGV: idle since, and the first and last rank to look at, longest uncommitted first.
-- Returns {threads that were old enough, threads deleted}.
local page = redis.call('ZRANGE', prefix .. 'committed', ARGV[2], ARGV[3], 'WITHSCORES')
local old, deleted = 0, 0
for i = 1, #page, 2 do
  if tonumber(page[i + 1]) >= tonumber(ARGV[1]) then
    break
  end
  old = old + 1
  local format = redis.call('HGET', prefix .. 'thread:' .. page[i], 'format') or FORMAT
  if format == FORMAT and delete_if_idle(page[i], format) then
    deleted = deleted + 1
  end
end
return {old, deleted}
