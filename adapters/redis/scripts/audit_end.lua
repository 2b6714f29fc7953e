-- Returns {{seq, at, link} of the head, the newest row or nil}, as of one moment.
return {redis.call('HMGET', prefix .. 'audit_head', 'seq', 'at', 'link'),
  redis.call('XREVRANGE', prefix .. 'audit', '+', '-', 'COUNT', '1')[1]}
