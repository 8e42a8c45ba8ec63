-- Erases some of a tenant's marks, and answers how many.

local members = first('m' .. take() .. '\0', take_number())
for _, member in ipairs(members) do index[member], data['m' .. sub(member, -32)] = false, false end
return finish(#members)
