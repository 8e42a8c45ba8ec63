-- Erases some of a tenant's marks, and answers how many.

local prefix = 'm' .. take() .. '\0\0'
local members = first(sub(prefix, 1, -2), take_number())
for _, member in ipairs(members) do
    index[member], data['m' .. sub(member, #prefix + 1)] = false, false
end
return finish(#members)
