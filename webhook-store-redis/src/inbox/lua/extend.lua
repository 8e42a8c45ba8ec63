-- After the duration, for each lease: its event's stamp and its token.

local duration, answers = take_number(), {}
while has_more() do
    local event, token = load(take()), take()
    local is_held = event ~= nil and event.line == RUNNING and event.token == token
    if is_held then
        queue(event, false)
        event.due = now + duration
        queue(event, true)
        save(event)
    end
    answers[#answers + 1] = is_held and 1 or 0
end
return finish(answers)
