---@type string, string, string, string
local seen, stream, id, payload = KEYS[1], KEYS[2], ARGV[1], ARGV[2]
if redis.call('SET', seen, '', 'NX', 'EX', 2592000) then
    redis.call('XADD', stream, '*', 'id', id, 'payload', payload)
end
