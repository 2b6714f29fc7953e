-- ARGV: thread id, fence, version, now, state, consumed, '1' to erase the transcript, transcript
-- start, release ('keep', 'if_idle' or 'now'), due or '', channel, and the lengths of three lists.
-- The lists follow: transcript entries, tags to remove, tags to add. The rest is a time, a digest
-- and the data for each audit row.
-- Returns {'kept', inbox}, {'released'}, {'lost'} or {'out_of_turn', the thread's version}.
local id, fence, version, now, state, consume, erase, start, release, due_at, channel = unpack(ARGV, 1, 11)
local first_entry = 15
local first_untag = first_entry + ARGV[12]
local first_tag = first_untag + ARGV[13]
local first_row = first_tag + ARGV[14]

local thread = prefix .. 'thread:' .. id
local holder, released_by, stored, consumed, last = unpack(
  redis.call('HMGET', thread, 'fence', 'released_by', 'version', 'consumed', 'last_input'))
consumed, last = tonumber(consumed) or 0, tonumber(last)

if version == stored and (holder == fence or released_by == fence) then
  -- WAIT covers only what its own connection wrote, and the first try may not be durable yet.
  redis.call('HSET', thread, 'version', version)
  return holder == fence and {'kept', read_inbox(thread, consumed, last)} or {'released'}
elseif holder ~= fence then
  return {'lost'}
elseif tonumber(version) ~= (stored or 0) + 1 then
  return {'out_of_turn', tonumber(stored) or 0}
end

-- The audit log goes first: XADD fails if the head was tampered with, and then nothing is written.
if first_row <= #ARGV then
  local head = prefix .. 'audit_head'
  local seq, at, link = unpack(redis.call('HMGET', head, 'seq', 'at', 'link'))
  seq, at, link = seq or '0', at or '0', link or ''
  for i = first_row, #ARGV, 3 do
    seq, link = tostring(seq + 1), redis.sha1hex(link .. ARGV[i + 1])
    if tonumber(ARGV[i]) > tonumber(at) then
      at = ARGV[i]
    end
    redis.call('XADD', prefix .. 'audit', at .. '-' .. seq, 'link', link, 'data', ARGV[i + 2])
  end
  redis.call('HSET', head, 'seq', seq, 'at', at, 'link', link)
end

local done = math.max(consumed, math.min(tonumber(consume), last))
local releases = release == 'now' or release == 'if_idle' and done == last
local fields = {'version', version, 'state', state, 'transcript_start', start, 'released_by', releases and fence or ''}
local function set(field, value)
  fields[#fields + 1] = field
  fields[#fields + 1] = value
end
if done > consumed then
  set('consumed', done)
end
if releases then
  set('fence', '')
  set('failures', '0')
end
redis.call('HSET', thread, unpack(fields))
redis.call('ZADD', prefix .. 'committed', now, id)
in_pieces('HDEL', thread, input_fields(consumed, done), 1, done - consumed)

local transcript = prefix .. 'transcript:' .. id
if erase == '1' then
  redis.call('UNLINK', transcript)
end
in_pieces('RPUSH', transcript, ARGV, first_entry, first_untag - 1)
for i = first_untag, first_tag - 1 do
  redis.call('ZREM', prefix .. 'tag:' .. ARGV[i], id)
  redis.call('HDEL', thread, 'tag:' .. ARGV[i])
end
for i = first_tag, first_row - 1 do
  redis.call('ZADD', prefix .. 'tag:' .. ARGV[i], '0', id)
  redis.call('HSET', thread, 'tag:' .. ARGV[i], '')
end

if not releases then
  return {'kept', read_inbox(thread, done, last)}
end
local due = due_key(id, FORMAT)
if done < last or due_at ~= '' and tonumber(due_at) <= tonumber(now) then
  redis.call('ZADD', due, now, id)
  signal(channel)
elseif due_at ~= '' then
  redis.call('ZADD', due, due_at, id)
else
  redis.call('ZREM', due, id)
end
return {'released'}
