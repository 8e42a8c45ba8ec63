-- Reads the event that has this key: its stamp, record and failures, and its payload if wanted.

local id, wants_payload = call('HGET', KNOWN, take()), take() == '1'
local record = id and id ~= '' and get('e' .. id)
if not record then return finish({}) end
return finish({ { id, record, get('f' .. id) or '', wants_payload and payload_of(id) or '' } })
