-- For each lease: its event's stamp, its ending as `leases.rs` packs it, and then the facts and the
-- payload of each follow-up. A payload that equals the one before it is sent empty.

local fields, at = {}, taken + 1
while ARGV[at] do
    fields[#fields + 1] = 'e' .. ARGV[at]
    at = at + 2 + 2 * (select(5, read('>c16c1BI8I4', ARGV[at + 1])))
end
fetch(fields)

local answers = {}
while has_more() do
    local event, ending = load(take()), take()
    local token, state, refund, wait, follow_ups, has_error, error_at = read('>c16c1BI8I4B', ending)
    local is_ours = event ~= nil and event.token == token
    local ends_now = is_ours and event.line == RUNNING
    if ends_now then
        queue(event, false)
        shelve(event, false)
        if has_error == 1 then add_failure(event, sub(ending, error_at)) end
        event.state, event.attempts = state, event.attempts - refund
        if state == PENDING then
            line_up(event, now + wait)
        else
            event.line, event.due = NONE, now
        end
        shelve(event, true)
        save(event)
        leave_object(event)
    end
    local payload
    for _ = 1, follow_ups do
        local facts, sent = take(), take()
        payload = (sent ~= '' or read('>I4', facts) == 0) and sent or payload
        local id = ends_now and select(2, admit(facts, payload))
        if id then
            join_family(event.id, id)
            share_payload(event, id)
        end
    end
    answers[#answers + 1] = is_ours and 1 or 0
end
return finish(answers)
