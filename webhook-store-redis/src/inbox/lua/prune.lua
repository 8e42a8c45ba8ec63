-- Prunes a source's old events. Of `payloads` only the keys stay, while `events` and `dead` take
-- those too, unless they are kept for good.

local kind, source, age, keeps_keys, limit = take(), take(), take_number(), take() == '1', take_number()
-- The cutoff moves in steps. Otherwise a busy source would always have a few more events to prune.
local step = math.max(1, math.min(math.floor(age / 60), 60000000))
local cutoff, count = math.floor((now - age) / step) * step, 0

---@param field string
local function forget(field)
    if not keeps_keys then known[field] = false end
end

if kind == 'events' then
    local prefix = 'k' .. source .. '\0'
    while count < limit do
        local member = first(prefix, '1', cutoff)[1]
        if not member then break end
        local finished, at = read('>I8', member, #prefix + 1)
        while at < #member and count < limit do
            forget(sub(member, at, at + 19))
            at, count = at + 20, count + 1
        end
        index[member] = false
        remember(source, finished, sub(member, at))
    end
end

local fields, finished = {}, 0
for _, member in ipairs(first((kind == 'dead' and 'd' or 'f') .. source .. '\0', limit - count, cutoff)) do
    local event = load(sub(member, -8))
    if event then fields[#fields + 1], finished = remove(event), event.due end
    index[member], count = false, count + 1
end
if kind == 'payloads' then
    remember(source, finished, table.concat(fields))
else
    for _, field in ipairs(fields) do forget(field) end
end
return finish(count)
