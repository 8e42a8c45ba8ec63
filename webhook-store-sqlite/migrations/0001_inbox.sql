-- Times are microseconds since 1970. What a sender chose is a blob, because it can be any bytes.

-- Every accepted event. Handling an event never changes its row here.
CREATE TABLE webhook_inbox_events (
    sequence     INTEGER PRIMARY KEY,
    key          BLOB NOT NULL UNIQUE,
    received_at  INTEGER NOT NULL,
    tenant       TEXT NOT NULL,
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
    state       TEXT NOT NULL,
    attempts    INTEGER NOT NULL,
    token       BLOB NOT NULL,
    finished_at INTEGER NOT NULL
) STRICT;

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
