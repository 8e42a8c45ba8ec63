-- For each record: its name, the expected and the new value, its lifetime and its owner.

--- A value that is there comes with one more byte in front, since it may be empty.
---@return string|false
local function take_optional()
    local text = take()
    return text ~= '' and sub(text, 2)
end

open()
local answers = {}
while has_more() do
    local name, expected, value = take(), take_optional(), take_optional()
    local expiry, owner = now + take_number(), take()
    local standing = value_of(name)
    if standing == expected then
        delete(name)
        if value then
            data['n' .. name] = pack('>I8I2', expiry, #owner) .. owner .. value
            file(name, expiry, owner, true)
        end
        standing = value
    end
    answers[#answers + 1] = standing
end
return finish(answers)
