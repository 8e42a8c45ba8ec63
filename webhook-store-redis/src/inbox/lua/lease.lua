-- After the terms below, for each source: its name, its rate limit and its quota.

local token, duration, expiry_error = take(), take_number(), take()
-- How many events this script may lease or park.
local steps_left = take_number()
local bytes_left = take_number()
-- Whether an event may be larger than the bytes that are left. On a cluster only one part of a
-- request may do that.
local may_overshoot = take() == '1'
-- Whether this partition also keeps the pauses and rate limits.
local is_whole = take() == '1'

local leased, payload_fields = {}, {}

---@param event Event
---@param record string
local function hand_out(event, record)
    local id = event.id
    -- An attempt that failed is never given back, so a first one has no failures before it.
    local failures = event.attempts > 1 and get('f' .. id) or ''
    leased[#leased + 1], payload_fields[#leased + 1] = { id, record, failures }, 'b' .. id
end

---@return table
local function finish_with_payloads()
    fetch(payload_fields)
    for _, one in ipairs(leased) do one[4] = payload_of(one[1]) end
    return finish(leased)
end

-- Every request is taken for a possible repeat, since the driver resends by itself.
for _, member in ipairs(first('r' .. token, steps_left + 1)) do
    local event = load(sub(member, -8))
    if event and event.due > now then hand_out(event, get('e' .. event.id)) end
end
if #leased > 0 then return finish_with_payloads() end

--- Compares two members by due time and stamp, which begin so many bytes before their ends.
---@param one string
---@param other string
---@param one_at integer
---@param other_at integer
---@return boolean
local function is_before(one, other, one_at, other_at)
    local one_due, one_stamp = read('>I8I8', one, #one - one_at + 1)
    local other_due, other_stamp = read('>I8I8', other, #other - other_at + 1)
    return one_due < other_due or (one_due == other_due and one_stamp < other_stamp)
end

--- The members of the source's next due events. Those with expired leases stand among the live ones.
---@param source string
---@param count integer
---@return string[]
local function next_turns(source, count)
    local prefix = 'q' .. source .. '\0'
    local turns, expired = first(prefix .. LIVE, count, now), first(prefix .. RUNNING, count, now)
    if #expired > 0 then
        for _, member in ipairs(expired) do turns[#turns + 1] = member end
        table.sort(turns, function(one, other) return is_before(one, other, 20, 20) end)
        turns = { unpack(turns, 1, math.min(count, #turns)) }
    end
    if #turns < count then
        for _, member in ipairs(first(prefix .. REPLAY, count - #turns, now)) do
            turns[#turns + 1] = member
        end
    end
    return turns
end

--- A live event passes no earlier replay of its own object.
---@param event Event
---@param member string
---@return Event|nil
local function replay_ahead_of(event, member)
    if event.object == '' or event.line ~= LIVE then return nil end
    local replay = call('ZRANGEBYLEX', INDEX, '[x' .. event.object, '(x' .. event.object .. '\255',
        'LIMIT', '0', '1')[1]
    if replay and index[replay] ~= false and is_before(replay, member, 16, 20) then
        return load(sub(replay, -8))
    end
end

--- Starts an attempt, or parks the event if another has its object.
---@param event Event
---@return boolean has_started
local function start(event)
    queue(event, false)
    if event.object ~= '' then
        local holder = get('h' .. event.object)
        if holder and holder ~= event.id then
            event.line = PARKED
            queue(event, true)
            save(event)
            return false
        end
        data['h' .. event.object], event.verdict = event.id, judge(event)
    end
    if event.line == RUNNING then add_failure(event, expiry_error) end
    event.line, event.token, event.due = RUNNING, token, now + duration
    event.attempts = event.attempts + 1
    queue(event, true)
    hand_out(event, save(event))
    return true
end

---@param size integer
---@return boolean
local function has_room_for(size)
    if may_overshoot then return bytes_left > 0 or #leased == 0 end
    return size <= bytes_left
end

---@type table<string, boolean>
local started = {}

---@param source string
---@param limit integer
local function serve(source, limit)
    local goal, looks_again = #leased + limit, true
    while looks_again and #leased < goal and steps_left > 0 do
        looks_again = false
        local members, fields = next_turns(source, math.min(goal - #leased, steps_left)), {}
        for at, member in ipairs(members) do fields[at] = 'e' .. sub(member, -12, -5) end
        fetch(fields)
        for _, member in ipairs(members) do
            local turn = load(sub(member, -12, -5))
            local event = turn and (replay_ahead_of(turn, member) or turn)
            if not event then
                -- Only a server that evicts loses a record. Its member must not block the line.
                index[member], steps_left = false, steps_left - 1
            -- A lease of no length is due again at once.
            elseif not started[event.id] then
                local size = read('>I4', event.size)
                if not has_room_for(size) then return end
                steps_left = steps_left - 1
                if start(event) then
                    started[event.id], bytes_left = true, bytes_left - size
                else
                    looks_again = true
                end
                if event ~= turn then
                    looks_again = true
                    break
                end
            end
        end
    end
end

while has_more() and steps_left > 0 do
    local source, rate, limit = take(), take_number(), take_number()
    local before, unspent_from = #leased, now
    if is_whole then limit, unspent_from = allowance(source, rate, limit) end
    changed_sources[source] = true
    serve(source, limit)
    if is_whole then spend(source, rate, unspent_from, #leased - before) end
end
return finish_with_payloads()
