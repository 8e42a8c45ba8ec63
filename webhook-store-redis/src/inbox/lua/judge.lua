-- This repeats `Verdict::judge`, since a mark must move in the script that leases its event.

--- Compares the bytes of `Version::to_bytes`: the value, then the fraction, then the rank. Lua's own
--- comparison of strings follows the server's locale.
---@param ours string
---@param theirs string
---@return integer sign
local function compare(ours, theirs)
    for _, span in ipairs({ { 2, 17 }, { 26, 33 }, { 18, 25 } }) do
        for at = span[1], span[2] do
            local difference = string.byte(ours, at) - string.byte(theirs, at)
            if difference ~= 0 then return difference end
        end
    end
    return 0
end

-- This stands in the place of a scope for the highest marks of all an object's scopes. A version
-- with no scope is judged by those, so that no lease reads more than three fields, however many
-- scopes there are.
local ANY_SCOPE = '*'

---@class Mark
---@field is_tied boolean
---@field key string
---@field version string

---@param name string An object and a scope.
---@return table<string, Mark> by_kind
local function marks_of(name)
    local packed, at, marks = get('m' .. name) or '', 1, {}
    while at <= #packed do
        local tied, key, version, beyond = read('>Bc32Bc0', packed, at)
        marks[sub(version, 1, 1)], at = { is_tied = tied == 1, key = key, version = version }, beyond
    end
    return marks
end

---@param name string
---@param tenant string
---@param marks table<string, Mark>
local function save_marks(name, tenant, marks)
    local packed = ''
    for _, mark in next, marks do
        packed = packed .. char(mark.is_tied and 1 or 0) .. mark.key .. char(#mark.version) .. mark.version
    end
    data['m' .. name], index['m' .. tenant .. '\0\0' .. name] = packed, true
end

---@param mark Mark|nil
---@param key string
---@param version string
---@return boolean is_stale, boolean is_tied
local function weigh(mark, key, version)
    local sign = mark and compare(version, mark.version) or 1
    return sign < 0, sign == 0 and (mark.is_tied or mark.key ~= key)
end

--- Judges the event by its object's marks, and moves them.
---@param event Event
---@return string verdict
local function judge(event)
    local _, object, key, tenant, _, _, version = read_facts(event.facts)
    if version == '' then return 'u' end
    local kind, scope = sub(version, 1, 1), sub(version, 34)
    local own = marks_of(object .. scope)
    local others = marks_of(scope == '' and object .. ANY_SCOPE or object)
    local is_below_own, ties_own = weigh(own[kind], key, version)
    local is_below_other, ties_other = weigh(others[kind], key, version)
    if is_below_own or is_below_other then return 's' end
    local is_tied = ties_own or ties_other
    local has_only_other_kinds = not (own[kind] or others[kind]) and (next(own) or next(others))

    own[kind] = { is_tied = is_tied, key = key, version = version }
    save_marks(object .. scope, tenant, own)
    if scope ~= '' then
        local highest = marks_of(object .. ANY_SCOPE)
        local is_below, ties = weigh(highest[kind], key, version)
        if not is_below then
            highest[kind] = { is_tied = is_tied or ties, key = key, version = version }
            save_marks(object .. ANY_SCOPE, tenant, highest)
        end
    end
    return is_tied and 't' or has_only_other_kinds and 'u' or 'n'
end
