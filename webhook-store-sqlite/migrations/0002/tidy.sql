-- Its pages are overwritten, which takes time in a large file.
DROP INDEX IF EXISTS webhook_inbox_outcomes_age;
