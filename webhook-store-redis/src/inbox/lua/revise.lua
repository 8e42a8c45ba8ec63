-- Replays, dismisses or hurries events. After the action and its time, for each event: its stamp,
-- and the progress that the caller saw. One that has moved on since is left alone.

local action, since, count = take(), take_number(), 0
while has_more() do
    local id, seen = take(), take()
    local record = get('e' .. id)
    if record and sub(record, 1, PROGRESS_SIZE) == seen then
        local event = parse(id, record)
        shelve(event, false)
        if action == 'replay' then
            event.replayed_from, event.state = event.state, PENDING
            event.extra, event.waiting = event.attempts, since
            line_up(event, math.min(since, now))
        elseif action == 'dismiss' then
            event.state, event.due = DISMISSED, now
        else
            queue(event, false)
            event.extra = math.min(event.attempts, event.extra + 1)
            line_up(event, math.min(since, now))
        end
        shelve(event, true)
        save(event)
        count = count + 1
    end
end
return finish(count)
