-- Takes events out, for `erase.lua` and `prune.lua`.

--- Removes all of an event but its key, and answers with that key's field.
---@param event Event
---@return string field
local function remove(event)
    local id = event.id
    local source, _, key, tenant, _, id_digest = read_facts(event.facts)
    shelve(event, false)
    catalogue(id, source, tenant, id_digest, false)
    data['e' .. id], data['f' .. id] = false, false
    give_up_payload(event)
    leave_family(id)
    if event.state == PENDING then
        queue(event, false)
        leave_object(event)
    end
    local field = sub(key, 1, 20)
    known[field] = ''
    return field
end

--- Notes when the keys of removed events may go. Many share one member, which saves most of the
--- memory that a member for each would take.
---@param source string
---@param finished integer When the last of them finished.
---@param fields string
local function remember(source, finished, fields)
    if fields ~= '' then index['k' .. source .. '\0' .. u64(finished) .. fields] = true end
end
