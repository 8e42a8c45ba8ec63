-- Adding a column to a STRICT table makes SQLite read all its rows. So format 2's new data goes in
-- new tables, and this script is quick whatever the number of events. Endpoints are far fewer.
ALTER TABLE webhook_endpoints ADD details TEXT NOT NULL DEFAULT '{}';
ALTER TABLE webhook_endpoints ADD rate_limit INTEGER;
ALTER TABLE webhook_endpoints ADD ordered INTEGER NOT NULL DEFAULT FALSE;
ALTER TABLE webhook_endpoints ADD channels TEXT NOT NULL DEFAULT '[]';
ALTER TABLE webhook_endpoints ADD uid TEXT;
CREATE UNIQUE INDEX webhook_endpoints_uid ON webhook_endpoints (uid, tenant) WHERE uid IS NOT NULL;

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

-- The events in the queue that an operator has replayed or retried.
CREATE TABLE webhook_inbox_reruns (
    sequence       INTEGER PRIMARY KEY,
    -- The state that it had before its replay.
    replayed_from  TEXT,
    replayed_at    INTEGER,
    -- The retry schedule leaves these out.
    extra_attempts INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE TRIGGER webhook_inbox_rerun_end AFTER DELETE ON webhook_inbox_queue BEGIN
    DELETE FROM webhook_inbox_reruns WHERE sequence = old.sequence;
END;

-- The type and details of each published event. Format 1 kept the type only with the event's deliveries.
CREATE TABLE webhook_outbox_catalog (
    event      INTEGER PRIMARY KEY,
    event_type TEXT NOT NULL,
    tenant     TEXT NOT NULL,
    details    TEXT
) STRICT;

CREATE INDEX webhook_outbox_catalog_type ON webhook_outbox_catalog (event_type, event, tenant);

-- The channels of each published event that has any, for lists to filter by.
CREATE TABLE webhook_outbox_channels (
    event      INTEGER NOT NULL,
    channel    TEXT NOT NULL,
    tenant     TEXT NOT NULL,
    event_type TEXT NOT NULL,
    PRIMARY KEY (event, channel)
) STRICT, WITHOUT ROWID;

CREATE INDEX webhook_outbox_channels_name
    ON webhook_outbox_channels (channel, event, tenant, event_type);

CREATE TABLE webhook_outbox_attempt_details (attempt INTEGER PRIMARY KEY, details TEXT NOT NULL) STRICT;

-- The queued deliveries whose next attempt someone has asked for.
CREATE TABLE webhook_outbox_manual (
    sequence   INTEGER PRIMARY KEY,
    -- The microseconds that a replay cut off its wait.
    hurried_by INTEGER,
    -- A resend is a delivery of its own, with the type of a test event, for as long as it is queued.
    resend_of  INTEGER
) STRICT;

CREATE TRIGGER webhook_outbox_manual_end AFTER DELETE ON webhook_outbox_queue
WHEN EXISTS (SELECT 1 FROM webhook_outbox_manual WHERE sequence = old.sequence) BEGIN
    DELETE FROM webhook_outbox_deliveries WHERE sequence = (
        SELECT sequence FROM webhook_outbox_manual WHERE sequence = old.sequence AND resend_of NOT NULL);
    DELETE FROM webhook_outbox_manual WHERE sequence = old.sequence;
END;

-- Named texts that expire. A row counts for nothing once it has.
CREATE TABLE webhook_records (
    name       TEXT NOT NULL PRIMARY KEY,
    expires_at INTEGER NOT NULL,
    tenant     TEXT,
    value      TEXT NOT NULL
) STRICT;
CREATE INDEX webhook_records_expiry ON webhook_records (expires_at);
CREATE INDEX webhook_records_tenant ON webhook_records (tenant) WHERE tenant IS NOT NULL;

-- What each process counted in each period, for each subject (see `Subject::to_stored`). It takes
-- over the rows of `webhook_tallies`, which counted only everything together, for 30 days.
CREATE TABLE webhook_activity (
    subject   TEXT NOT NULL,
    start     INTEGER NOT NULL,
    writer    BLOB NOT NULL,
    accepted  INTEGER NOT NULL,
    duplicate INTEGER NOT NULL,
    refused   INTEGER NOT NULL,
    delivered INTEGER NOT NULL,
    failed    INTEGER NOT NULL,
    handled   INTEGER NOT NULL,
    retried   INTEGER NOT NULL,
    dead      INTEGER NOT NULL,
    PRIMARY KEY (subject, start, writer)
) STRICT, WITHOUT ROWID;
INSERT INTO webhook_activity SELECT '', *, 0, 0, 0 FROM webhook_tallies;
CREATE INDEX webhook_activity_age ON webhook_activity (start);
DROP TABLE webhook_tallies;

-- The sources that were ever paused or limited.
CREATE TABLE webhook_inbox_sources (
    name        TEXT PRIMARY KEY,
    paused      INTEGER NOT NULL DEFAULT FALSE,
    -- These two are what `RateLimit::spend` and `RateLimit::opens_at` answered at the last lease.
    spent_until INTEGER,
    allowed_at  INTEGER
) STRICT, WITHOUT ROWID;

-- One row for each endpoint that has had deliveries. A search for work reads the open ones, which
-- have a delivery that can start, and so never meets an endpoint that waits for a retry, for its
-- rate limit or for the head of its line. Whatever changes an endpoint or its queue reviews its row.
CREATE TABLE webhook_outbox_lanes (
    endpoint_id  TEXT PRIMARY KEY,
    tenant       TEXT NOT NULL DEFAULT '',
    -- For a closed lane, when to look at it again, or null if it is empty. For an open one, since
    -- when it has waited for its turn.
    opens_at     INTEGER,
    is_open      INTEGER NOT NULL DEFAULT FALSE,
    standing     INTEGER NOT NULL DEFAULT 0,
    is_behind    INTEGER NOT NULL DEFAULT FALSE,
    is_throttled INTEGER NOT NULL DEFAULT FALSE,
    spent_until  INTEGER,
    -- The delivery that an ordered endpoint was last given, test events aside.
    head         INTEGER
) STRICT, WITHOUT ROWID;

CREATE INDEX webhook_outbox_lanes_open ON webhook_outbox_lanes (standing, tenant, opens_at)
    WHERE is_open;
CREATE INDEX webhook_outbox_lanes_closed ON webhook_outbox_lanes (is_throttled, opens_at)
    WHERE NOT is_open AND opens_at IS NOT NULL;

-- The lanes replace format 1's table of earliest due times. They start closed, and searches review
-- them in parts.
INSERT INTO webhook_outbox_lanes (endpoint_id, opens_at)
SELECT endpoint_id, due_at FROM webhook_outbox_heads;
DROP TRIGGER webhook_outbox_head_insert;
DROP TRIGGER webhook_outbox_head_update;
DROP TRIGGER webhook_outbox_head_delete;
DROP TABLE webhook_outbox_heads;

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
