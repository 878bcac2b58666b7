-- Adds entries, each unless a marker says that it is there. KEYS: the marker, its older half, then the streams.
-- ARGV: whether streams are made; then for each entry its stream's index in KEYS, its replay id, and its fields behind their count.
local marker, older, answers, at = KEYS[1], KEYS[2], {}, 2
local is_marked = ARGV[3] ~= ''
-- Only the last batch can be in doubt, so older markers may go.
if is_marked and redis.call('HLEN', marker) > 20000 then
  redis.call('RENAME', marker, older)
  redis.call('HSET', marker, '', '')
  redis.call('EXPIRE', marker, 2592000)
end
while at <= #ARGV do
  local stream, id, last = KEYS[tonumber(ARGV[at])], ARGV[at + 1], at + 2 + tonumber(ARGV[at + 2])
  local added = is_marked and (redis.call('HGET', marker, id) or redis.call('HGET', older, id))
  if not added then
    if ARGV[1] == '1' then
      added = redis.pcall('XADD', stream, '*', unpack(ARGV, at + 3, last))
    else
      added = redis.pcall('XADD', stream, 'NOMKSTREAM', '*', unpack(ARGV, at + 3, last))
    end
    if type(added) == 'string' then
      added = added .. ' ' .. stream
      if is_marked then redis.call('HSET', marker, id, added) end
    else
      added = '!' .. (added and added.err or 'there is no such stream')
    end
  end
  answers[#answers + 1] = added
  at = last + 1
end
return answers
