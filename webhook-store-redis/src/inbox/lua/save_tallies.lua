-- For each tally: the part of its member that names it, and its counts.

open()
while has_more() do
    local name, counts = take(), take()
    index[first(name, '1')[1] or name] = false
    index[name .. counts] = true
end
return finish(0)
