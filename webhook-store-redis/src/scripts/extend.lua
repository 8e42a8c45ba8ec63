#!lua flags=allow-oom
---@type string, string
local held, lease_ms = ARGV[1], ARGV[2]
if redis.call('GET', KEYS[1]) ~= held then return 0 end
return redis.call('PEXPIRE', KEYS[1], lease_ms)
