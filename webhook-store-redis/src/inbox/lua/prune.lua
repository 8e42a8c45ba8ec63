-- Prunes a source's old events. Of `payloads` only the keys stay, while `events` and `dead` take
-- those too, unless they are kept for good. `payloads` leaves the record of an event with follow-ups.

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

--- The facts without the query, which for some providers is the payload. Four texts come before it.
---@param facts string
---@return string
local function without_query(facts)
    local from, beyond = 0, select(8, read_facts(facts))
    for _ = 1, 5 do
        from, beyond = beyond, beyond + 4 + math.max(read('>I4', facts, beyond) - 1, 0)
    end
    return sub(facts, 1, from - 1) .. pack('>I4', 0) .. sub(facts, beyond)
end

local fields, finished = {}, 0
for _, shelf in ipairs(({ payloads = { 'f' }, events = { 'f', 'g' }, dead = { 'd' } })[kind]) do
    for _, member in ipairs(first(shelf .. source .. '\0', limit - count, cutoff)) do
        local event = load(sub(member, -8))
        if event and kind == 'payloads' and select(2, family_of(event.id)) > 0 then
            give_up_payload(event)
            event.facts = without_query(event.facts)
            reshelve(event, KEPT)
        elseif event then
            fields[#fields + 1], finished = remove(event), event.due
        end
        index[member], count = false, count + 1
    end
end
if kind == 'payloads' then
    remember(source, finished, table.concat(fields))
else
    for _, field in ipairs(fields) do forget(field) end
end
return finish(count)
