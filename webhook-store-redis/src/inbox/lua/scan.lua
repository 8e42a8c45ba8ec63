-- Reads a window of events, from the members that are one of the prefixes and then a stamp.
-- Answers with each one's stamp, record and failures.

local is_descending, lowest, highest, limit = take() == '1', take(), take(), take_number()
local stamps = {}
while has_more() do
    local prefix = take()
    local from, to = '[' .. prefix .. lowest, '[' .. prefix .. highest
    local members = is_descending and call('ZREVRANGEBYLEX', INDEX, to, from, 'LIMIT', '0', limit)
        or call('ZRANGEBYLEX', INDEX, from, to, 'LIMIT', '0', limit)
    for _, member in ipairs(members) do stamps[#stamps + 1] = read('>I8', member, #member - 7) end
end
table.sort(stamps)

local rows = {}
for place = 1, math.min(limit, #stamps) do
    local id = u64(stamps[is_descending and #stamps + 1 - place or place])
    local found = call('HMGET', DATA, 'e' .. id, 'f' .. id)
    rows[place] = { id, found[1] or '', found[2] or '' }
end
return finish(rows)
