-- Counts the members that start with any of these prefixes.

local total = 0
while has_more() do
    local prefix = take()
    total = total + call('ZLEXCOUNT', INDEX, '[' .. prefix, '(' .. prefix .. '\255')
end
return finish(total)
