-- For each event: whether it is known to be a copy, its facts and its payload. On one server, the
-- events' claims follow the partition's keys.

-- A copy must wait for the replicas as its original does, and WAIT covers only what its own
-- connection wrote. So this script writes even if every event is a copy.
stamp = open()
data[''] = u64(stamp)

local answers, claims = {}, KEYS[4] and call('MGET', unpack(KEYS, 4)) or {}
while has_more() do
    local is_copy, facts, payload = take() == '1', take(), take()
    local claim = claims[#answers + 1]
    local is_done = claim and sub(claim, 1, 1) == 'd' or false
    answers[#answers + 1] = admit(facts, payload, is_copy, is_done)
end
return finish(answers)
