-- Answers with a page of the names between two bounds, each with its value unless that has expired.

local command, from, to, limit, rows = take(), take(), take(), take(), {}
for place, member in ipairs(call(command, INDEX, from, to, 'LIMIT', '0', limit)) do
    local name = sub(member, 2)
    rows[place] = { name, value_of(name) }
end
return finish(rows)
