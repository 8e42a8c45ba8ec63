-- Expiring records. Each is its expiry, its tenant with a zero byte after it or else nothing, and
-- its value.

---@param name string
---@return integer|nil expiry, string owner, string value
local function load_record(name)
    local record = get('n' .. name)
    if not record then return nil, '', '' end
    local expiry, owner, at = read('>I8I2c0', record)
    return expiry, owner, sub(record, at)
end

---@param name string
---@return string|false
local function value_of(name)
    local expiry, _, value = load_record(name)
    return expiry ~= nil and expiry > now and value
end

---@param name string
---@param expiry integer
---@param owner string
---@param is_there boolean
local function file(name, expiry, owner, is_there)
    index['n' .. name], index['e' .. u64(expiry) .. name] = is_there, is_there
    if owner ~= '' then index['u' .. owner .. name] = is_there end
end

---@param name string
local function delete(name)
    local expiry, owner = load_record(name)
    if expiry then
        file(name, expiry, owner, false)
        data['n' .. name] = false
    end
end

--- Deletes the records whose names end these members.
---@param members string[]
---@param name_at integer
---@return integer
local function delete_all(members, name_at)
    for _, member in ipairs(members) do
        delete(sub(member, name_at))
        index[member] = false
    end
    return #members
end
