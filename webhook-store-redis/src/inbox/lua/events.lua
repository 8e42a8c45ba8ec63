-- An event's record, and its members of the index. `record.rs` reads the same bytes.

local PENDING, DEAD, DISMISSED, REPLAYED = 'p', 'x', 'm', 'r'
local NONE = '-'
-- A finished event's line is `NONE` while it has its payload. Without that it is `KEPT` while it has
-- follow-ups, and `BARE` once they have gone.
local KEPT, BARE = 'k', 'b'
local PROGRESS = '>c1c1c1c1I4I4I8I8I8c16'
local PROGRESS_SIZE = 52

---@class Event
---@field id string Its stamp, in 8 bytes.
---@field state string
---@field line string
---@field replayed_from string
---@field verdict string
---@field attempts integer
---@field extra integer The attempts that are no steps of its schedule.
---@field received integer
---@field waiting integer Since when it has waited.
---@field due integer When it is due, when its lease ends, or when it finished.
---@field token string
---@field facts string The part of its record that never changes.
---@field size string Its payload's length, in 4 bytes.
---@field source string
---@field object string Empty unless it is ordered.

---@param id string
---@param record string|false
---@return Event|nil
local function parse(id, record)
    if not record then return nil end
    local state, line, replayed_from, verdict, attempts, extra, received, waiting, due, token, size,
        source, object = read(PROGRESS .. 'c4Bc0Bc0', record)
    return {
        id = id, state = state, line = line, replayed_from = replayed_from, verdict = verdict,
        attempts = attempts, extra = extra, received = received, waiting = waiting, due = due,
        token = token, facts = sub(record, PROGRESS_SIZE + 1), size = size, source = source,
        object = object,
    }
end

---@param id string
---@return Event|nil
local function load(id) return parse(id, get('e' .. id)) end

---@param facts string
---@return string source, string object, string key, string tenant, string request, string id_digest, string version, integer rest_at
local function read_facts(facts) return read('>Bc0Bc0Bc0Bc0Bc0Bc0Bc0', facts, 5) end

---@param event Event
---@return string record
local function save(event)
    local record = pack(PROGRESS, event.state, event.line, event.replayed_from, event.verdict,
        event.attempts, event.extra, event.received, event.waiting, event.due, event.token)
        .. event.facts
    data['e' .. event.id] = record
    return record
end

--- Adds or removes the members that say where a pending event waits or runs.
---@param event Event
---@param is_there boolean
local function queue(event, is_there)
    local line, due, id = event.line, u64(event.due), event.id
    index['q' .. event.source .. '\0' .. line .. due .. id .. event.size] = is_there
    changed_sources[event.source] = true
    if line == RUNNING then
        index['r' .. event.token .. id] = is_there
    elseif line == PARKED then
        index['p' .. event.object .. due .. id] = is_there
    elseif line == REPLAY and event.object ~= '' then
        index['x' .. event.object .. due .. id] = is_there
    end
end

--- Adds or removes the members that list an event under its state.
---@param event Event
---@param is_there boolean
local function shelve(event, is_there)
    local state, id = event.state, event.id
    if state ~= PENDING then
        local letter = state == DEAD and 'd' or event.line == KEPT and 'g' or 'f'
        index[letter .. event.source .. '\0' .. u64(event.due) .. id] = is_there
    elseif event.replayed_from ~= NONE then
        index['w' .. u64(event.waiting) .. id] = is_there
        state = REPLAYED
    end
    index['s' .. state .. id] = is_there
end

--- Adds or removes the members that find an event by what never changes.
---@param id string
---@param source string
---@param tenant string
---@param id_digest string
---@param is_there boolean
local function catalogue(id, source, tenant, id_digest, is_there)
    index['o' .. source .. '\0' .. id] = is_there
    if tenant ~= '' then index['t' .. tenant .. '\0' .. id] = is_there end
    if id_digest ~= '' then index['i' .. id_digest .. id] = is_there end
end

--- Puts a pending event in its line, due at this time.
---@param event Event
---@param due integer
local function line_up(event, due)
    event.line, event.due = event.replayed_from == NONE and LIVE or REPLAY, due
    queue(event, true)
end

---@param event Event
---@param error string
local function add_failure(event, error)
    local field = 'f' .. event.id
    data[field] = (get(field) or '') .. pack('>I4I8I4', event.attempts, now, #error) .. error
end

--- Frees the event's object if it holds that, and lets the next one that waits for it try.
---@param event Event
local function leave_object(event)
    local object = event.object
    if object == '' then return end
    if get('h' .. object) == event.id then data['h' .. object] = false end
    local member = first('p' .. object, '1')[1]
    local next_one = member and load(sub(member, -8))
    if next_one then
        queue(next_one, false)
        line_up(next_one, next_one.due)
        save(next_one)
    end
end
