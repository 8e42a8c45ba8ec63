open()
local source, is_paused = take(), take() == '1'
index['h' .. source] = is_paused
return finish(0)
