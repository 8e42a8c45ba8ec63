#!lua flags=no-writes
-- Whether a hash of the inbox has this field. Inline mode asks, and its user may be allowed no more
-- than claims need. That is enough to see that the hash does not exist.
if not redis.acl_check_cmd('HEXISTS', KEYS[1], ARGV[1]) and redis.pcall('GET', KEYS[1]) == false then
    return 0
end
return redis.call('HEXISTS', KEYS[1], ARGV[1])
