-- Stores new events, for `accept.lua` and `settle.lua`.

local STORED, DUPLICATE, PASSED_OVER = 1, 2, 3
local NO_TOKEN = string.rep('\0', 16)
---@type integer|nil
local stamp

---@param facts string
---@param payload string
---@param is_copy? boolean Whether the caller has found it to be one.
---@param is_done? boolean Whether its key is a done claim.
---@return integer answer, string|nil id Its stamp, if this call has stored it.
local function admit(facts, payload, is_copy, is_done)
    local source, object, key, tenant, request, id_digest = read_facts(facts)
    local field = sub(key, 1, 20)
    local earlier = known[field] or call('HGET', KNOWN, field)
    if earlier then
        local event = not is_copy and earlier ~= '' and load(earlier)
        return event and select(5, read_facts(event.facts)) == request and STORED or DUPLICATE
    end
    if is_copy or is_done then return PASSED_OVER end

    -- Stamps follow the clock, so that those of all partitions sort by arrival.
    stamp = math.max((stamp or open()) + 1, now)
    local id = u64(stamp)
    ---@type Event
    local event = {
        id = id, state = PENDING, line = LIVE, replayed_from = NONE, verdict = 'u', attempts = 0,
        extra = 0, received = now, waiting = now, due = now, token = NO_TOKEN, facts = facts,
        size = sub(facts, 1, 4), source = source, object = object,
    }
    known[field], data[''], data['b' .. id] = id, id, payload
    save(event)
    queue(event, true)
    shelve(event, true)
    catalogue(id, source, tenant, id_digest, true)
    return STORED, id
end
