-- Answers with the heads of the sources that have pending events, for a page of them.

local source, limit, lines = take(), take_number(), {}
while #lines < limit do
    source = name_after('q', source)
    if not source then break end
    lines[#lines + 1] = { source, heads_of(source) }
end
return finish(lines)
