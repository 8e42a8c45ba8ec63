-- Answers with the commands that this user may not run. The caller puts a line of flags first.
-- Each command comes as its number of words, and then the words.
---@type string[], integer
local refused, at = {}, 1
while at <= #ARGV do
    local last = at + tonumber(ARGV[at])
    -- A command that the server has renamed raises an error.
    local is_known, is_allowed = pcall(redis.acl_check_cmd, unpack(ARGV, at + 1, last))
    if not (is_known and is_allowed) then refused[#refused + 1] = ARGV[at + 1] end
    at = last + 1
end
return refused
