-- Pauses and rate limits, which the first partition keeps for all. This repeats `RateLimit`.

---@param source string
---@return boolean
local function is_paused(source)
    local owner = string.match(source, '^(.*)%.')
    return call('ZSCORE', INDEX, 'h' .. source) ~= false
        or (owner ~= nil and call('ZSCORE', INDEX, 'h' .. owner) ~= false)
end

---@param rate integer
---@param calls integer
---@return integer
local function cost(rate, calls) return math.ceil(calls * 1000000 / rate) end

--- How many events may start now, and the time from which they are paid for.
---@param source string
---@param rate integer Zero if there is no limit.
---@param wanted integer
---@return integer allowed, integer unspent_from
local function allowance(source, rate, wanted)
    if is_paused(source) then wanted = 0 end
    if rate == 0 then return wanted, now end
    local pace = get('c' .. source)
    local from = math.max(pace and (read('>I8', pace)) or 0, now - cost(rate, math.ceil(rate / 2)))
    return math.max(0, math.min(wanted, math.floor((now - from) * rate / 1000000))), from
end

---@param source string
---@param rate integer
---@param unspent_from integer
---@param calls integer
local function spend(source, rate, unspent_from, calls)
    if rate == 0 then return end
    open()
    local spent_until = unspent_from + cost(rate, calls)
    data['c' .. source] = u64(spent_until) .. u64(spent_until + math.max(cost(rate, 1), 25000))
end
