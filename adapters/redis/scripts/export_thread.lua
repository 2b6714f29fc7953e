-- ARGV: thread id.
-- Returns {format, version, last commit, state, 1 if leased, failures, due or nil, tags, inbox,
-- transcript start, transcript}, or {} if the thread has gone.
local id = ARGV[1]
local thread = prefix .. 'thread:' .. id
local format, version, state, fence, failures, consumed, last, start = unpack(redis.call('HMGET', thread,
  'format', 'version', 'state', 'fence', 'failures', 'consumed', 'last_input', 'transcript_start'))
if not format then
  return {}
end
local tags = {}
for _, field in ipairs(redis.call('HKEYS', thread)) do
  tags[#tags + 1] = string.match(field, '^tag:(.*)')
end
return {format, version, redis.call('ZSCORE', prefix .. 'committed', id), state, fence == '' and 0 or 1, failures,
  redis.call('ZSCORE', due_key(id, format), id), tags, read_inbox(thread, tonumber(consumed) or 0, tonumber(last)),
  start, redis.call('LRANGE', prefix .. 'transcript:' .. id, '0', '-1')}
