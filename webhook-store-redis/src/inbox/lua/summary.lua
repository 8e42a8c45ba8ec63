-- Answers with the counts of pending and of dead events, and the longest wait or else -1.

---@param state string
---@return integer
local function count(state)
    return call('ZLEXCOUNT', INDEX, '[s' .. state, '(s' .. state .. '\255')
end

local longest, live, replay = -1, first('s' .. PENDING, '1')[1], first('w', '1')[1]
local oldest = live and load(sub(live, -8))
if oldest then longest = math.max(0, now - oldest.waiting) end
if replay then longest = math.max(0, longest, now - read('>I8', replay, 2)) end
return finish({ count(PENDING) + count(REPLAYED), count(DEAD), longest })
