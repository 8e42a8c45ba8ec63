-- Erases the events that have these stamps.

local count = 0
while has_more() do
    local event = load(take())
    if event then
        remember(event.source, event.state == PENDING and now or event.due, remove(event))
        count = count + 1
    end
end
return finish(count)
