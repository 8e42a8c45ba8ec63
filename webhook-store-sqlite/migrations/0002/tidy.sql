-- The indexes in indexes.sql replace these. Dropping one overwrites its pages with zeros, which
-- takes time in a large file, so it is not part of switch.sql.
DROP INDEX IF EXISTS webhook_inbox_outcomes_age;
DROP INDEX IF EXISTS webhook_inbox_queue_due;
DROP INDEX IF EXISTS webhook_outbox_queue_running;
