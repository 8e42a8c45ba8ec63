-- Adding a column to a STRICT table makes SQLite read all its rows. So format 2's new data goes in
-- new tables, and this script is quick whatever the number of events. Endpoints are far fewer.
ALTER TABLE webhook_endpoints ADD details TEXT NOT NULL DEFAULT '{}';

-- A mark is the highest version that was leased, for one object, scope and kind of version. Format
-- 1 kept one mark for each object, in `webhook_inbox_objects`. Events are still judged against
-- those too, but only the marks here are updated.
CREATE TABLE webhook_inbox_marks (
    object  BLOB NOT NULL,
    scope   BLOB NOT NULL,
    kind    INTEGER NOT NULL,
    version BLOB NOT NULL,
    event   BLOB NOT NULL,
    tied    INTEGER NOT NULL,
    tenant  TEXT NOT NULL,
    PRIMARY KEY (object, scope, kind)
) STRICT, WITHOUT ROWID;

CREATE INDEX webhook_inbox_marks_tenant ON webhook_inbox_marks (tenant);

-- A mark of format 1 has no tenant, so erasure cannot find it once its events have been pruned.
-- Instead, erasure records a digest of the tenant's name here, and that tenant's events are no
-- longer judged against marks of format 1.
CREATE TABLE webhook_erased_tenants (digest BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;

-- The state that each replayed event in the queue had before.
CREATE TABLE webhook_inbox_replays (sequence INTEGER PRIMARY KEY, state TEXT NOT NULL) STRICT;

CREATE TRIGGER webhook_inbox_replay_end AFTER DELETE ON webhook_inbox_queue BEGIN
    DELETE FROM webhook_inbox_replays WHERE sequence = old.sequence;
END;

-- The type of each published event. Format 1 kept it only with the event's deliveries.
CREATE TABLE webhook_outbox_catalog (event INTEGER PRIMARY KEY, event_type TEXT NOT NULL) STRICT;

-- Values that all processes on the store must agree on, such as a retention that someone set.
CREATE TABLE webhook_agreements (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;

-- These renames shut out processes of format 1, which must not go on by the old rules. Their SQL to
-- start, accept, claim, publish, lease, replay, prune or erase uses one of the old names, and now
-- fails. They can still settle the events that they hold.
ALTER TABLE webhook_inbox_events RENAME payload TO body;
ALTER TABLE webhook_outbox_events RENAME payload TO body;
ALTER TABLE webhook_dedup_keys RENAME expires_at TO ends_at;
ALTER TABLE webhook_endpoints RENAME url TO shown_url;
ALTER TABLE webhook_migrations RENAME version TO format;

-- An event whose key is a done claim was handled in inline mode, or pruned with its key kept.
-- Either way the new one is a duplicate, so its insert is dropped.
CREATE TRIGGER webhook_inbox_claimed BEFORE INSERT ON webhook_inbox_events
WHEN EXISTS (
    SELECT 1 FROM webhook_dedup_keys WHERE key = new.key AND done AND ends_at > new.received_at)
BEGIN
    SELECT RAISE(IGNORE);
END;
