-- Adds 1,024 remembered keys to an inbox on one server, as eight scripts of pruning would. Doing that
-- through the library would take minutes for millions of keys.

---@type string, string, string, string
local known, index, source, seed = KEYS[1], KEYS[2], ARGV[1], ARGV[2]
local now = struct.pack('>I8', redis.call('TIME')[1] * 1000000)
for part = 1, 8 do
    local fields, entries = {}, {}
    for place = 1, 128 do
        fields[place] = string.sub(redis.sha1hex(seed .. '/' .. part .. '/' .. place), 1, 20)
        entries[2 * place - 1], entries[2 * place] = fields[place], ''
    end
    redis.call('HSET', known, unpack(entries))
    redis.call('ZADD', index, 0, 'k' .. source .. '\0' .. now .. table.concat(fields))
end
