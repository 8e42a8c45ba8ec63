#!lua flags=allow-oom
---@type string
local held = ARGV[1]
if redis.call('GET', KEYS[1]) == held then redis.call('DEL', KEYS[1]) end
