-- Answers with a page of the subjects that have tallies.

local subject, limit, subjects = take(), take_number(), {}
while #subjects < limit do
    subject = name_after('y', subject)
    if not subject then break end
    subjects[#subjects + 1] = { subject, 0 }
end
return finish(subjects)
