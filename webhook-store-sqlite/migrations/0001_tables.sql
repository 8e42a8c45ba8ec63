-- Times are microseconds since 1970. What a sender chose is a blob, because it can be any bytes.

-- Every accepted event. Handling an event never changes its row here. An erased one has no
-- tenant, and keeps only its key and its time of arrival.
CREATE TABLE webhook_inbox_events (
    sequence     INTEGER PRIMARY KEY,
    key          BLOB NOT NULL UNIQUE,
    received_at  INTEGER NOT NULL,
    tenant       TEXT,
    source       TEXT NOT NULL,
    request_id   TEXT NOT NULL,
    object       BLOB,
    version      BLOB,
    event_time   INTEGER,
    event_id     BLOB,
    delivery_id  BLOB,
    event_type   BLOB,
    content_type BLOB,
    headers      BLOB NOT NULL,
    query        BLOB,
    -- Last, so that reading another column never reads through it.
    payload      BLOB
) STRICT;

-- What lists filter by, for every event up to its highest sequence. Searches read the newer ones
-- from the table above. It is filled in bulk, because a commit writes a whole page for each index
-- that it changes.
CREATE TABLE webhook_inbox_catalog (
    sequence    INTEGER PRIMARY KEY,
    received_at INTEGER NOT NULL,
    tenant      TEXT,
    source      TEXT NOT NULL,
    event_type  BLOB,
    event_id    BLOB
) STRICT;

-- Each of these holds the other filters too, so a search never leaves it.
CREATE INDEX webhook_inbox_catalog_source
    ON webhook_inbox_catalog (source, sequence, event_type, tenant, received_at);
CREATE INDEX webhook_inbox_catalog_event_type
    ON webhook_inbox_catalog (event_type, sequence, source, tenant, received_at)
    WHERE event_type IS NOT NULL;
CREATE INDEX webhook_inbox_catalog_tenant
    ON webhook_inbox_catalog (tenant, sequence, source, event_type, received_at);
-- Sorted as a whole, random ids would make a commit write one more page for each event.
CREATE INDEX webhook_inbox_catalog_id ON webhook_inbox_catalog (sequence / 1024, event_id);
-- Time rises with the sequence, so a sample is enough to find where a time begins.
CREATE INDEX webhook_inbox_catalog_samples ON webhook_inbox_catalog (sequence, received_at)
    WHERE sequence % 1024 = 0;

CREATE TRIGGER webhook_inbox_catalog_insert AFTER INSERT ON webhook_inbox_events
WHEN new.sequence % 256 = 0 BEGIN
    INSERT INTO webhook_inbox_catalog (sequence, received_at, tenant, source, event_type, event_id)
    SELECT sequence, received_at, tenant, source, event_type, event_id FROM webhook_inbox_events
    WHERE sequence > (SELECT coalesce(max(sequence), 0) FROM webhook_inbox_catalog);
END;

CREATE TRIGGER webhook_inbox_catalog_update
AFTER UPDATE OF received_at, tenant, event_type, event_id ON webhook_inbox_events BEGIN
    UPDATE webhook_inbox_catalog
    SET received_at = new.received_at, tenant = new.tenant, event_type = new.event_type,
        event_id = new.event_id
    WHERE sequence = new.sequence;
END;

CREATE TRIGGER webhook_inbox_catalog_delete AFTER DELETE ON webhook_inbox_events BEGIN
    DELETE FROM webhook_inbox_catalog WHERE sequence = old.sequence;
END;

-- The unfinished events.
--
-- A due event is parked when another holds its object, so that no lease reads it again. An
-- object with parked events always has a holder, or a due event that is not parked. Whatever
-- frees an object or removes such an event must unpark the next.
CREATE TABLE webhook_inbox_queue (
    sequence     INTEGER PRIMARY KEY,
    source       TEXT NOT NULL,
    -- While the event is running, this is the end of its lease.
    due_at       INTEGER NOT NULL,
    payload_size INTEGER NOT NULL,
    object       BLOB,
    attempts     INTEGER NOT NULL DEFAULT 0,
    -- The retry schedule leaves these out.
    attempts_before_replay INTEGER NOT NULL DEFAULT 0,
    -- The last lease's token. It outlives the lease, so that a repeated settlement is known.
    token        BLOB,
    running      INTEGER NOT NULL DEFAULT FALSE,
    parked       INTEGER NOT NULL DEFAULT FALSE
) STRICT;

CREATE INDEX webhook_inbox_queue_due ON webhook_inbox_queue (source, due_at) WHERE NOT parked;
CREATE INDEX webhook_inbox_queue_running ON webhook_inbox_queue (token) WHERE running;
CREATE INDEX webhook_inbox_queue_object ON webhook_inbox_queue (object, parked, due_at)
    WHERE object IS NOT NULL;

CREATE TRIGGER webhook_inbox_enqueue AFTER INSERT ON webhook_inbox_events BEGIN
    INSERT INTO webhook_inbox_queue (sequence, source, due_at, payload_size, object)
    VALUES (new.sequence, new.source, new.received_at, length(new.payload), new.object);
END;

-- How each finished event ended. An event has a row here or in the queue, never both.
CREATE TABLE webhook_inbox_outcomes (
    sequence    INTEGER PRIMARY KEY,
    source      TEXT NOT NULL,
    -- done, stale, dead or erased.
    state       TEXT NOT NULL,
    attempts    INTEGER NOT NULL,
    token       BLOB,
    finished_at INTEGER NOT NULL,
    -- Whether it has a payload that may be pruned before the event is.
    has_spare_payload INTEGER NOT NULL
) STRICT;

CREATE INDEX webhook_inbox_outcomes_state ON webhook_inbox_outcomes (state, sequence, source);
CREATE INDEX webhook_inbox_outcomes_age
    ON webhook_inbox_outcomes (source, has_spare_payload, finished_at);

CREATE TABLE webhook_inbox_failures (
    id        INTEGER PRIMARY KEY,
    sequence  INTEGER NOT NULL,
    attempt   INTEGER NOT NULL,
    failed_at INTEGER NOT NULL,
    error     TEXT NOT NULL
) STRICT;

CREATE INDEX webhook_inbox_failures_sequence ON webhook_inbox_failures (sequence);

-- For ordering: the event that has each object, and the highest version that was leased.
CREATE TABLE webhook_inbox_objects (
    object       BLOB PRIMARY KEY,
    holder       INTEGER,
    mark_version BLOB,
    mark_event   BLOB,
    mark_tied    INTEGER NOT NULL DEFAULT FALSE
) STRICT, WITHOUT ROWID;

-- Claims. A row counts for nothing once it has expired.
CREATE TABLE webhook_dedup_keys (
    key        BLOB PRIMARY KEY,
    -- Null for a key that was claimed as done in the application's transaction.
    token      BLOB,
    done       INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX webhook_dedup_keys_expiry ON webhook_dedup_keys (expires_at);

CREATE TABLE webhook_endpoints (
    sequence             INTEGER PRIMARY KEY AUTOINCREMENT,
    id                   TEXT NOT NULL UNIQUE,
    tenant               TEXT NOT NULL,
    created_at           INTEGER NOT NULL,
    consecutive_failures INTEGER NOT NULL DEFAULT 0,
    failing_since        INTEGER,
    disabled_reason      TEXT,
    disabled_at          INTEGER,
    revision             BLOB NOT NULL,
    url                  TEXT NOT NULL,
    -- A JSON array.
    event_types          TEXT NOT NULL,
    credentials          BLOB NOT NULL
) STRICT;

CREATE INDEX webhook_endpoints_tenant ON webhook_endpoints (tenant);
CREATE INDEX webhook_endpoints_failing ON webhook_endpoints (sequence, disabled_at)
    WHERE failing_since IS NOT NULL;
CREATE INDEX webhook_endpoints_disabled ON webhook_endpoints (sequence)
    WHERE disabled_at IS NOT NULL;

-- Every published event. An erased one keeps only its key.
CREATE TABLE webhook_outbox_events (
    sequence     INTEGER PRIMARY KEY,
    key          BLOB NOT NULL UNIQUE,
    token        BLOB,
    tenant       TEXT,
    event_id     TEXT,
    content_type TEXT,
    payload      BLOB
) STRICT;

CREATE INDEX webhook_outbox_events_id ON webhook_outbox_events (event_id);
CREATE INDEX webhook_outbox_events_tenant ON webhook_outbox_events (tenant);

-- For pruning: how many of each published event's deliveries are pending, and when the last of
-- the others finished.
CREATE TABLE webhook_outbox_progress (
    event       INTEGER PRIMARY KEY,
    pending     INTEGER NOT NULL,
    finished_at INTEGER NOT NULL
) STRICT;

CREATE INDEX webhook_outbox_progress_age ON webhook_outbox_progress (finished_at) WHERE pending = 0;

-- A row changes only with its state. Triggers keep the queue and the progress in step with that.
CREATE TABLE webhook_outbox_deliveries (
    sequence    INTEGER PRIMARY KEY AUTOINCREMENT,
    event       INTEGER NOT NULL,
    endpoint_id TEXT NOT NULL,
    tenant      TEXT NOT NULL,
    event_type  TEXT NOT NULL,
    published_at INTEGER NOT NULL,
    state       TEXT NOT NULL,
    changed_at  INTEGER NOT NULL,
    -- The lease that finished it.
    token       BLOB
) STRICT;

CREATE INDEX webhook_outbox_deliveries_event ON webhook_outbox_deliveries (event);
CREATE INDEX webhook_outbox_deliveries_state ON webhook_outbox_deliveries (state);
CREATE INDEX webhook_outbox_deliveries_tenant ON webhook_outbox_deliveries (tenant, state);
CREATE INDEX webhook_outbox_deliveries_endpoint
    ON webhook_outbox_deliveries (endpoint_id, state, sequence, tenant);

CREATE TABLE webhook_outbox_attempts (
    id            INTEGER PRIMARY KEY,
    delivery      INTEGER NOT NULL,
    started_at    INTEGER NOT NULL,
    duration_micros INTEGER NOT NULL,
    status        INTEGER,
    error         TEXT,
    response_body BLOB NOT NULL
) STRICT;

CREATE INDEX webhook_outbox_attempts_delivery ON webhook_outbox_attempts (delivery);

-- The pending deliveries.
CREATE TABLE webhook_outbox_queue (
    sequence    INTEGER PRIMARY KEY,
    endpoint_id TEXT NOT NULL,
    -- While the delivery is running, this is the end of its lease.
    due_at      INTEGER NOT NULL,
    step        INTEGER NOT NULL DEFAULT 1,
    -- The last lease's token. It outlives the lease, so that a repeated settlement is known.
    token       BLOB,
    running     INTEGER NOT NULL DEFAULT FALSE
) STRICT;

CREATE INDEX webhook_outbox_queue_due ON webhook_outbox_queue (endpoint_id, due_at);
CREATE INDEX webhook_outbox_queue_running ON webhook_outbox_queue (token) WHERE running;

-- The earliest due time of each endpoint in the queue, kept by triggers. With it, a search for
-- work reads neither backlogs nor the endpoints that only wait for retries.
CREATE TABLE webhook_outbox_heads (
    endpoint_id TEXT PRIMARY KEY,
    due_at      INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX webhook_outbox_heads_due ON webhook_outbox_heads (due_at);

CREATE TRIGGER webhook_outbox_enqueue AFTER INSERT ON webhook_outbox_deliveries
WHEN new.state = 'pending' BEGIN
    INSERT INTO webhook_outbox_queue (sequence, endpoint_id, due_at)
    VALUES (new.sequence, new.endpoint_id, new.changed_at);
END;

CREATE TRIGGER webhook_outbox_finish AFTER UPDATE OF state ON webhook_outbox_deliveries
WHEN old.state = 'pending' AND new.state <> 'pending' BEGIN
    DELETE FROM webhook_outbox_queue WHERE sequence = new.sequence;
    UPDATE webhook_outbox_progress
    SET pending = pending - 1, finished_at = max(finished_at, new.changed_at)
    WHERE event = new.event;
END;

CREATE TRIGGER webhook_outbox_replay AFTER UPDATE OF state ON webhook_outbox_deliveries
WHEN old.state <> 'pending' AND new.state = 'pending' BEGIN
    INSERT INTO webhook_outbox_queue (sequence, endpoint_id, due_at)
    VALUES (new.sequence, new.endpoint_id, new.changed_at);
    UPDATE webhook_outbox_progress SET pending = pending + 1 WHERE event = new.event;
END;

CREATE TRIGGER webhook_outbox_head_insert AFTER INSERT ON webhook_outbox_queue BEGIN
    INSERT INTO webhook_outbox_heads (endpoint_id, due_at) VALUES (new.endpoint_id, new.due_at)
    ON CONFLICT (endpoint_id) DO UPDATE SET due_at = excluded.due_at WHERE excluded.due_at < due_at;
END;

CREATE TRIGGER webhook_outbox_head_update AFTER UPDATE OF due_at ON webhook_outbox_queue BEGIN
    UPDATE webhook_outbox_heads
    SET due_at = (SELECT min(due_at) FROM webhook_outbox_queue WHERE endpoint_id = new.endpoint_id)
    WHERE endpoint_id = new.endpoint_id AND due_at >= min(old.due_at, new.due_at);
END;

CREATE TRIGGER webhook_outbox_head_delete AFTER DELETE ON webhook_outbox_queue
WHEN old.due_at = (SELECT due_at FROM webhook_outbox_heads WHERE endpoint_id = old.endpoint_id)
BEGIN
    DELETE FROM webhook_outbox_heads WHERE endpoint_id = old.endpoint_id;
    INSERT INTO webhook_outbox_heads (endpoint_id, due_at)
    SELECT endpoint_id, due_at FROM webhook_outbox_queue
    WHERE endpoint_id = old.endpoint_id ORDER BY due_at LIMIT 1;
END;

-- What each process counted in each period.
CREATE TABLE webhook_tallies (
    start     INTEGER NOT NULL,
    writer    BLOB NOT NULL,
    accepted  INTEGER NOT NULL,
    duplicate INTEGER NOT NULL,
    refused   INTEGER NOT NULL,
    delivered INTEGER NOT NULL,
    failed    INTEGER NOT NULL,
    PRIMARY KEY (start, writer)
) STRICT, WITHOUT ROWID;
