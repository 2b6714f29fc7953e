-- Deletes a thread and returns true, unless it has a lease, a timer or an input: whatever has one of
-- those is in a due set.
local function delete_if_idle(id, format)
  if redis.call('ZSCORE', due_key(id, format), id) then
    return false
  end
  redis.call('UNLINK', prefix .. 'thread:' .. id, prefix .. 'transcript:' .. id)
  redis.call('ZREM', prefix .. 'committed', id)
  return true
end
