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

--- Judges the event by its object's marks, and moves them.
---@param event Event
---@return string verdict
local function judge(event)
    local _, object, key, tenant, _, _, version = read_facts(event.facts)
    if version == '' then return 'u' end
    local marks, at, kept = get('m' .. object) or '', 1, ''
    local kind, scope = sub(version, 1, 1), sub(version, 34)
    local is_tied, has_own_kind, has_other_kind = false, false, false
    while at <= #marks do
        local was_tied, its_key, its_version, beyond = read('>Bc32Bc0', marks, at)
        local is_of_kind, its_scope = sub(its_version, 1, 1) == kind, sub(its_version, 34)
        if scope == its_scope or scope == '' or its_scope == '' then
            local sign = is_of_kind and compare(version, its_version)
            if sign and sign < 0 then return 's' end
            is_tied = is_tied or (sign == 0 and (was_tied == 1 or its_key ~= key))
            has_own_kind = has_own_kind or is_of_kind
            has_other_kind = has_other_kind or not is_of_kind
        end
        if not (is_of_kind and scope == its_scope) then kept = kept .. sub(marks, at, beyond - 1) end
        at = beyond
    end
    data['m' .. object] = kept .. char(is_tied and 1 or 0) .. key .. char(#version) .. version
    index['m' .. tenant .. '\0\0' .. object] = true
    if is_tied then return 't' end
    return has_other_kind and not has_own_kind and 'u' or 'n'
end
