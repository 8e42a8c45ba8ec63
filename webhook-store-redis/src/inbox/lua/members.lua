-- Answers with the first members between two bounds.

local from, to, limit = take(), take(), take()
return finish(call('ZRANGEBYLEX', INDEX, from, to, 'LIMIT', '0', limit))
