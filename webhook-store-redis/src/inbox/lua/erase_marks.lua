-- Erases some of a tenant's marks, and answers how many.

local prefix = 'm' .. take() .. '\0'
local members = first(prefix, take_number())
for _, member in ipairs(members) do
    -- A zero byte stands between the prefix and the object.
    index[member], data['m' .. sub(member, #prefix + 2)] = false, false
end
return finish(#members)
