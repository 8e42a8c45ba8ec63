#!lua flags=allow-oom
---@type string, string, string
local held, done, retention_ms = ARGV[1], ARGV[2], ARGV[3]
---@type string|false
local value = redis.call('GET', KEYS[1])
if value == done then return 1 end
if value ~= held then return 0 end
redis.call('SET', KEYS[1], done, 'PX', retention_ms)
return 1
