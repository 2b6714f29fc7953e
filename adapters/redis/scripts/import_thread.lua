-- ARGV: thread id, format, version, last commit, state, failures, due or '', consumed, last input,
-- transcript start, number of tags. The tags, the inputs and the transcript follow.
local id, format, version, committed, state, failures, due, consumed, last, start = unpack(ARGV, 1, 10)
local first_tag = 12
local first_input = first_tag + ARGV[11]
local first_entry = first_input + last - consumed

local thread = prefix .. 'thread:' .. id
if redis.call('EXISTS', thread) == 1 then -- written by an earlier run
  return 1
end
redis.call('HSET', thread, 'format', format, 'fence', '', 'failures', failures, 'consumed', consumed, 'last_input', last)
if version ~= '0' then
  redis.call('HSET', thread, 'version', version, 'state', state, 'transcript_start', start)
  redis.call('ZADD', prefix .. 'committed', committed, id)
end
if due ~= '' then
  redis.call('ZADD', due_key(id, format), due, id)
end
for i = first_tag, first_input - 1 do
  redis.call('ZADD', prefix .. 'tag:' .. ARGV[i], '0', id)
  redis.call('HSET', thread, 'tag:' .. ARGV[i], '')
end
for i, field in ipairs(input_fields(tonumber(consumed), tonumber(last))) do
  redis.call('HSET', thread, field, ARGV[first_input + i - 1])
end
in_pieces('RPUSH', prefix .. 'transcript:' .. id, ARGV, first_entry, #ARGV)
return 1
