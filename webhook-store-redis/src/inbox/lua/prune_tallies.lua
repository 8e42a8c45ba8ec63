-- After the age and the limit come the subjects. Answers how many tallies it removed.

local cutoff, limit, count = now - take_number(), take_number(), 0
while has_more() and count < limit do
    for _, member in ipairs(first('y' .. take() .. '\0', limit - count, cutoff)) do
        index[member], count = false, count + 1
    end
end
return finish(count)
