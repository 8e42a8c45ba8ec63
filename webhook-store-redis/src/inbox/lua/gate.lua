-- For each source: its name, its rate limit, and how many events it wants to start. Answers with
-- how many it may, which are then spent, and with the time at which its limit last opened.

local answers = {}
while has_more() do
    local source, rate, wanted = take(), take_number(), take_number()
    local allowed, unspent_from = allowance(source, rate, wanted)
    spend(source, rate, unspent_from, allowed)
    local pace = get('c' .. source)
    answers[#answers + 1] = { allowed, pace and (read('>I8', pace, 9)) or 0 }
end
return finish(answers)
