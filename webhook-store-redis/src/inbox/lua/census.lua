-- Counts the pending, retrying and dead events of a page of sources.

---@param prefix string
---@param from string
---@return integer
local function count(prefix, from)
    return call('ZLEXCOUNT', INDEX, '[' .. prefix .. from, '(' .. prefix .. '\255')
end

local source, limit, counts, later = take(), take_number(), {}, u64(now + 1)
while #counts < limit do
    source = name_after('o', source)
    if not source then break end
    local prefix = 'q' .. source .. '\0'
    local retrying = count(prefix .. LIVE, later) + count(prefix .. REPLAY, later)
    counts[#counts + 1] = { source, { count(prefix, ''), retrying, count('d' .. source .. '\0', '') } }
end
return finish(counts)
