-- A follow-up with the same payload as its parent, such as a route's copy, stores none of its own.
-- Otherwise handling, which goes on when memory is full, would multiply a backlog by its routes.
-- The parent's field then stays until the last event that uses it has given it up.

---@param holder string
---@return integer
local function users_of(holder)
    local users = get('u' .. holder)
    return users and (read('>I4', users)) or 1
end

--- Lets a follow-up that this script has admitted use its parent's payload, if the two are equal.
---@param parent Event
---@param id string
local function share_payload(parent, id)
    local field, payload = 'b' .. parent.id, data['b' .. id]
    if #payload ~= read('>I4', parent.size) then return end
    if fetched[field] == nil then fetch({ field }) end
    if payload == get(field) then
        data['b' .. id], data['u' .. parent.id] = nil, pack('>I4', users_of(parent.id) + 1)
    end
end

--- It is only right for an event that still has its payload.
---@param id string
---@return string
local function payload_of(id)
    return get('b' .. id) or get('b' .. family_of(id)) or ''
end

---@param event Event
local function give_up_payload(event)
    if event.line == KEPT or event.line == BARE then return end
    local holder, parent, follow_ups = event.id, family_of(event.id)
    if parent ~= NO_PARENT and call('HEXISTS', DATA, 'b' .. holder) == 0 then holder = parent end
    local left = (holder == parent or follow_ups > 0) and users_of(holder) - 1 or 0
    if left == 0 then
        data['b' .. holder] = false
    else
        data['u' .. holder] = left > 1 and pack('>I4', left)
    end
end
