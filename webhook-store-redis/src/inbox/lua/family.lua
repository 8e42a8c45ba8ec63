-- Ties events to their follow-ups. Erasure finds those through their parent, so pruning must leave
-- a parent's record for as long as one of them is stored.

local NO_PARENT = u64(0)

---@param id string
---@return string parent, integer follow_ups
local function family_of(id)
    local links = get('l' .. id)
    if not links then return NO_PARENT, 0 end
    local parent, follow_ups = read('>c8I4', links)
    return parent, follow_ups
end

---@param id string
---@param parent string
---@param follow_ups integer How many of its follow-ups are stored.
local function set_family(id, parent, follow_ups)
    data['l' .. id] = (parent ~= NO_PARENT or follow_ups > 0) and pack('>c8I4', parent, follow_ups)
end

---@param parent string
---@param follow_up string
local function join_family(parent, follow_up)
    local grandparent, follow_ups = family_of(parent)
    set_family(parent, grandparent, follow_ups + 1)
    set_family(follow_up, parent, 0)
end

--- Moves a finished event between `KEPT` and `BARE`, or into one of them.
---@param event Event
---@param line string
local function reshelve(event, line)
    shelve(event, false)
    event.line = line
    shelve(event, true)
    save(event)
end

--- Unties an event that is being removed. A parent that stayed only for it can then be pruned.
---@param id string
local function leave_family(id)
    local parent, follow_ups = family_of(id)
    if follow_ups > 0 or parent ~= NO_PARENT then data['l' .. id] = false end
    if parent == NO_PARENT then return end
    local grandparent, siblings = family_of(parent)
    -- The parent has been removed already.
    if siblings == 0 then return end
    set_family(parent, grandparent, siblings - 1)
    local event = siblings == 1 and load(parent)
    if event and event.line == KEPT then reshelve(event, BARE) end
end
