-- The two indexes in indexes.sql replace this one. Dropping it overwrites its pages with zeros,
-- which takes time in a large file, so it is not part of switch.sql.
DROP INDEX IF EXISTS webhook_inbox_outcomes_age;
