-- What every script of the inbox starts with: its arguments, the clock, and the partition's keys.
-- `layout.rs` describes what those hold.

local KNOWN, DATA, INDEX = KEYS[1], KEYS[2], KEYS[3]
local call, pack, read, sub, char = redis.call, struct.pack, struct.unpack, string.sub, string.char

local taken = 0

---@return string
local function take()
    taken = taken + 1
    return ARGV[taken]
end

---@return integer
local function take_number()
    taken = taken + 1
    return tonumber(ARGV[taken])
end

---@return boolean
local function has_more() return taken < #ARGV end

-- In microseconds, which a Lua number holds exactly until the year 2255. Times and stamps never
-- pass through `tostring` or `..`, which keep only 14 digits.
local time = call('TIME')
local now = time[1] * 1000000 + time[2] + take_number()
-- Whether the caller wants to know how the lines that this script changes stand afterwards.
local is_watched = take() == '1'

---@param number integer
---@return string
local function u64(number) return pack('>I8', number) end

-- Writes gather here, and go out as a few large commands. False stands for a removal.
---@type table<string, string|false>, table<string, string|false>, table<string, boolean>
local known, data, index = {}, {}, {}

--- `unpack` fails past 8,000 values, which an event with many routes can reach. Redis would keep the
--- writes before that error.
---@param command string
---@param key string
---@param values string[]
local function call_with_all(command, key, values)
    for from = 1, #values, 4000 do
        call(command, key, unpack(values, from, math.min(from + 3999, #values)))
    end
end

---@param key string
---@param changes table<string, string|false>
local function write_fields(key, changes)
    local set, set_count, removed, removed_count = {}, 0, {}, 0
    for field, value in next, changes do
        if value then
            set[set_count + 1], set[set_count + 2], set_count = field, value, set_count + 2
        else
            removed[removed_count + 1], removed_count = field, removed_count + 1
        end
    end
    call_with_all('HSET', key, set)
    call_with_all('HDEL', key, removed)
end

local function write_index()
    local added, added_count, removed, removed_count = {}, 0, {}, 0
    for member, is_there in next, index do
        if is_there then
            added[added_count + 1], added[added_count + 2] = '0', member
            added_count = added_count + 2
        else
            removed[removed_count + 1], removed_count = member, removed_count + 1
        end
    end
    call_with_all('ZADD', INDEX, added)
    call_with_all('ZREM', INDEX, removed)
    if added_count + removed_count > 0 then index = {} end
end

---@type table<string, string|false>
local fetched = {}

--- Reads these fields in one command, for `get`. A command costs more than a field does.
---@param fields string[]
local function fetch(fields)
    if #fields == 0 then return end
    for at, value in ipairs(call('HMGET', DATA, unpack(fields))) do fetched[fields[at]] = value end
end

---@param field string
---@return string|false
local function get(field)
    local value = data[field]
    if value == nil then value = fetched[field] end
    if value == nil then return call('HGET', DATA, field) end
    return value
end

--- The first members that start with `prefix`. With `until_time`, a time follows the prefix.
---@param prefix string
---@param limit integer
---@param until_time? integer
---@return string[]
local function first(prefix, limit, until_time)
    write_index()
    local beyond = until_time and u64(math.max(until_time + 1, 0)) or '\255'
    return call('ZRANGEBYLEX', INDEX, '[' .. prefix, '(' .. prefix .. beyond, 'LIMIT', '0', limit)
end

--- The first name after `name` among the members that are `letter`, a name, a zero byte and more.
---@param letter string
---@param name string Empty for the first of all.
---@return string|nil
local function name_after(letter, name)
    local from, to = '[' .. letter .. name .. '\1', '(' .. letter .. '\255'
    local member = call('ZRANGEBYLEX', INDEX, from, to, 'LIMIT', '0', '1')[1]
    return member and sub(member, 2, string.find(member, '\0', 2, true) - 1)
end

--- Gives each key a member that is never removed, and answers with the latest stamp.
---
--- While a slot moves, Redis runs a script only on a node that has all of its keys. So they must all
--- exist, and none may vanish in the middle of a script by becoming empty.
---@return integer
local function open()
    local stamp = get('')
    if not stamp then
        stamp = u64(0)
        known[''], data[''], index[''] = '', stamp, true
    end
    return (read('>I8', stamp))
end

-- A source's pending events stand in these lines. `PARKED` ones wait for their object.
local LIVE, RUNNING, REPLAY, PARKED = '\1', '\2', '\3', '\4'

--- The ends of the first 16 members of each line that can give events. See `Turn` in `lookout.rs`.
---@param source string
---@return string
local function heads_of(source)
    local prefix, turns = 'q' .. source .. '\0', {}
    for _, line in ipairs({ LIVE, RUNNING, REPLAY }) do
        for _, member in ipairs(first(prefix .. line, '16')) do
            turns[#turns + 1] = sub(member, -21)
        end
    end
    return table.concat(turns)
end

---@type table<string, boolean>
local changed_sources = {}

--- Makes the writes, and builds the reply. Every script ends with this.
---@param answer any
---@return table
local function finish(answer)
    write_fields(KNOWN, known)
    write_fields(DATA, data)
    write_index()
    local heads = {}
    if is_watched then
        for source in next, changed_sources do heads[#heads + 1] = { source, heads_of(source) } end
    end
    return { now, answer, heads }
end
