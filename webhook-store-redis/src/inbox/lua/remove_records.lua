-- Removes some records of this owner, or with none, some that have expired. Answers how many.

local owner, limit = take(), take_number()
if owner == '' then return finish(delete_all(first('e', limit, now), 10)) end
return finish(delete_all(first('u' .. owner, limit), #owner + 2))
