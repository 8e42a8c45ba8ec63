-- Adding a column to a STRICT table reads all its rows. So what is new has tables of its own, and
-- this part takes a moment whatever the number of events. The endpoints are few beside those.
ALTER TABLE webhook_endpoints ADD details TEXT NOT NULL DEFAULT '{}';

-- The highest version that was leased, for each object, scope and kind of version. The marks in
-- `webhook_inbox_objects` are those of format 1. They still count, and no longer move.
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

-- Marks of format 1 do not say whose they are, so erasure cannot find them all. Those of a tenant
-- whose digest is here are passed over instead.
CREATE TABLE webhook_erased_tenants (digest BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;

-- The state that each replayed event in the queue had before.
CREATE TABLE webhook_inbox_replays (sequence INTEGER PRIMARY KEY, state TEXT NOT NULL) STRICT;

CREATE TRIGGER webhook_inbox_replay_end AFTER DELETE ON webhook_inbox_queue BEGIN
    DELETE FROM webhook_inbox_replays WHERE sequence = old.sequence;
END;

-- The type of each published event. Format 1 kept it only with the event's deliveries.
CREATE TABLE webhook_outbox_catalog (event INTEGER PRIMARY KEY, event_type TEXT NOT NULL) STRICT;

-- What the processes must agree on.
CREATE TABLE webhook_agreements (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;

-- A process of format 1 names one of these columns to start, accept, claim, publish, lease, replay,
-- prune or erase, so it can do none of that from now on. It can still settle the events it holds.
ALTER TABLE webhook_inbox_events RENAME payload TO body;
ALTER TABLE webhook_outbox_events RENAME payload TO body;
ALTER TABLE webhook_dedup_keys RENAME expires_at TO ends_at;
ALTER TABLE webhook_endpoints RENAME url TO shown_url;
ALTER TABLE webhook_migrations RENAME version TO format;

-- An event whose key is a done claim was handled in inline mode, or pruned with its key kept.
CREATE TRIGGER webhook_inbox_claimed BEFORE INSERT ON webhook_inbox_events
WHEN EXISTS (
    SELECT 1 FROM webhook_dedup_keys WHERE key = new.key AND done AND ends_at > new.received_at)
BEGIN
    SELECT RAISE(IGNORE);
END;
