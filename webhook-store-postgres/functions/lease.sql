-- Leases due events, and returns their sequences in order.
--
-- It walks the line in rounds, and takes more than one only when busy objects or other leases are
-- in the way. It never waits for a row, so it is part of no deadlock.
CREATE OR REPLACE FUNCTION {schema}.inbox_take_due(
    lease_token bytea, sources text[], event_limit bigint, max_bytes bigint, duration interval,
    expiry_error bytea
) RETURNS bigint[] {function_settings} AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    leased bigint[] := '{}';
    room bigint := event_limit;
    bytes_left bigint := greatest(max_bytes, 1);
    after_due timestamptz := '-infinity';
    after_sequence bigint := 0;
    -- Objects that another transaction has locked.
    passed bytea[] := '{}';
    seen bigint[];
    seen_objects bytea[];
    wanted bigint[];
    locked_objects bytea[];
    taken bigint[];
    taken_rows tid[];
    taken_bytes bigint;
BEGIN
    WHILE room > 0 AND bytes_left > 0 LOOP
        SELECT array_agg(sequence ORDER BY due_at, sequence), max(due_at),
            array_agg(sequence) FILTER (WHERE object IS NULL),
            array_agg(DISTINCT object) FILTER (WHERE object IS NOT NULL)
        INTO seen, after_due, wanted, seen_objects
        FROM (
            SELECT due.* FROM unnest(sources) handled, LATERAL (
                SELECT sequence, due_at, object FROM {schema}.inbox_queue
                WHERE source = handled AND NOT parked AND due_at <= moment
                    AND (due_at, sequence) > (after_due, after_sequence)
                    AND (object IS NULL OR object <> ALL (passed))
                ORDER BY due_at, sequence LIMIT room) due
            ORDER BY due_at, sequence LIMIT room) candidate;
        EXIT WHEN seen IS NULL;
        after_sequence := seen[cardinality(seen)];

        IF seen_objects IS NOT NULL THEN
            locked_objects := ARRAY(
                SELECT object FROM {schema}.inbox_objects WHERE object = ANY (seen_objects)
                FOR UPDATE SKIP LOCKED);
            passed := passed
                || ARRAY(SELECT unnest(seen_objects) EXCEPT SELECT unnest(locked_objects));
            -- A free object goes to the first in its line, which may have been unparked just now.
            -- A busy one goes only to its holder again, when that one's own turn has come.
            wanted := wanted || ARRAY(
                SELECT coalesce(o.holder, (
                    SELECT sequence FROM {schema}.inbox_queue WHERE object = o.object
                    ORDER BY parked, due_at, sequence LIMIT 1))
                FROM {schema}.inbox_objects o
                WHERE o.object = ANY (locked_objects)
                    AND (o.holder IS NULL OR o.holder = ANY (seen)));
        END IF;

        WITH locked AS MATERIALIZED (
            SELECT ctid, sequence, due_at, payload_size, running, attempts FROM {schema}.inbox_queue
            WHERE sequence = ANY (wanted) AND (parked, due_at) <= (false, moment)
            FOR UPDATE SKIP LOCKED
        ), fitting AS (
            SELECT * FROM (
                SELECT *, sum(payload_size) OVER (ORDER BY due_at, sequence) AS total FROM locked
            ) sized
            WHERE total - payload_size < bytes_left
        ), expired AS (
            INSERT INTO {schema}.inbox_failures (sequence, attempt, failed_at, error)
            SELECT sequence, attempts, moment, expiry_error FROM fitting WHERE running
        )
        SELECT coalesce(array_agg(sequence ORDER BY due_at, sequence), '{}'), array_agg(ctid),
            coalesce(max(total), 0)
        INTO taken, taken_rows, taken_bytes FROM fitting;

        -- The lease ends after `moment` even if it has no length, so no later round takes it again.
        UPDATE {schema}.inbox_queue
        SET running = true, token = lease_token, attempts = attempts + 1,
            due_at = moment + greatest(duration, interval '1 microsecond')
        WHERE ctid = ANY (taken_rows);

        IF seen_objects IS NOT NULL THEN
            PERFORM {schema}.inbox_hold_and_park(lease_token, taken, locked_objects, moment);
        END IF;
        leased := leased || taken;
        EXIT WHEN cardinality(seen) < room;
        room := room - cardinality(taken);
        bytes_left := bytes_left - taken_bytes;
    END LOOP;
    RETURN leased;
END $$;

-- Gives the taken events their objects, and parks the whole due backlog of each object that is
-- busy. The caller has locked the objects.
CREATE OR REPLACE FUNCTION {schema}.inbox_hold_and_park(
    lease_token bytea, taken bigint[], objects bytea[], moment timestamptz
) RETURNS void {function_settings} AS $$
DECLARE
    taker record;
BEGIN
    FOR taker IN SELECT sequence, object FROM {schema}.inbox_queue WHERE sequence = ANY (taken) LOOP
        UPDATE {schema}.inbox_objects SET holder = taker.sequence, holder_token = lease_token
        WHERE object = taker.object;
    END LOOP;

    UPDATE {schema}.inbox_queue SET parked = true WHERE sequence = ANY (ARRAY(
        SELECT waiting.sequence FROM {schema}.inbox_objects o, LATERAL (
            SELECT sequence FROM {schema}.inbox_queue
            WHERE object = o.object AND (parked, due_at) <= (false, moment) AND NOT running
            OFFSET 0 FOR UPDATE SKIP LOCKED) waiting
        WHERE o.object = ANY (objects) AND o.holder IS NOT NULL));
END $$;

CREATE OR REPLACE FUNCTION {schema}.inbox_lease_events(
    lease_token bytea, sources text[], event_limit bigint, max_bytes bigint, duration bigint,
    expiry_error bytea, is_repeat boolean
) RETURNS bigint[] {function_settings} AS $$
DECLARE
    leased bigint[];
BEGIN
    -- A repeat must wait for the first request, which may still be running.
    PERFORM pg_advisory_xact_lock(hashtextextended(encode(lease_token, 'hex'), 0));
    IF is_repeat THEN
        SELECT array_agg(sequence ORDER BY sequence) INTO leased FROM {schema}.inbox_queue
        WHERE running AND token = lease_token AND due_at > clock_timestamp();
    END IF;
    IF leased IS NULL THEN
        leased := {schema}.inbox_take_due(lease_token, sources, event_limit, max_bytes,
            {schema}.microseconds(duration), expiry_error);
    END IF;
    RETURN leased;
END $$;

-- Those of the events that the token still holds, in order, with their objects' marks. The caller
-- judges them and saves the marks. Until it settles them, no other event of those objects can run.
CREATE OR REPLACE FUNCTION {schema}.inbox_read_leased(lease_token bytea, leased bigint[]) RETURNS TABLE (
    sequence bigint, key bytea, received_at timestamptz, tenant text, source text,
    request_id text, event_time timestamptz, event_id bytea, delivery_id bytea, event_type bytea,
    content_type bytea, headers bytea, query bytea, payload bytea, attempts integer, step integer,
    failed_attempts integer[], failure_times timestamptz[], failure_errors bytea[],
    replayed_from text, object bytea, version bytea, mark_versions bytea[], mark_events bytea[],
    mark_ties boolean[]
) {function_settings} AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT e.sequence, e.key, e.received_at, e.tenant, e.source, e.request_id, e.event_time,
        e.event_id, e.delivery_id, e.event_type, e.content_type, e.headers, e.query, e.payload,
        q.attempts, q.attempts - q.attempts_before_replay, f.attempts, f.times, f.errors,
        -- Format 1 did not note the state, but a dead event's last attempt had failed.
        coalesce(q.replayed_from, CASE WHEN q.attempts_before_replay = ANY (f.attempts) THEN 'dead'
            WHEN q.attempts_before_replay > 0 THEN 'done' END),
        e.object, e.version, m.versions, m.events, m.ties
    FROM unnest(leased) WITH ORDINALITY taken (sequence, place)
    CROSS JOIN LATERAL (
        SELECT * FROM {schema}.inbox_events WHERE sequence = taken.sequence LIMIT 1) e
    CROSS JOIN LATERAL (
        SELECT * FROM {schema}.inbox_queue WHERE sequence = taken.sequence LIMIT 1) q
    LEFT JOIN LATERAL (
        -- A first attempt has no failures to look for.
        SELECT array_agg(attempt), array_agg(failed_at), array_agg(error) FROM (
            SELECT * FROM {schema}.inbox_failures WHERE sequence = taken.sequence ORDER BY id
        ) sorted
        HAVING q.attempts > 1) f (attempts, times, errors) ON true
    LEFT JOIN LATERAL (
        -- A version's scope starts at its 34th byte. One with none is judged in every scope.
        SELECT array_agg(version), array_agg(event), array_agg(tied) FROM (
            SELECT version, event, tied FROM {schema}.inbox_marks
            WHERE object = e.object AND length(e.version) < 34
            UNION ALL
            SELECT version, event, tied FROM {schema}.inbox_marks
            WHERE object = e.object AND length(e.version) >= 34
                AND scope = ANY (ARRAY['', substr(e.version, 34)])
            UNION ALL
            SELECT mark_version, mark_event, mark_tied FROM {schema}.inbox_objects
            WHERE object = e.object AND mark_version IS NOT NULL AND (
                SELECT true FROM {schema}.erased_tenants
                WHERE digest = sha256(convert_to(e.tenant, 'UTF8'))) IS NULL
        ) known
        HAVING e.version IS NOT NULL) m (versions, events, ties) ON true
    WHERE q.token = lease_token
    ORDER BY taken.place;
END $$;

-- Takes the objects sorted. One whose lease has passed to another token is left alone.
CREATE OR REPLACE FUNCTION {schema}.inbox_save_marks(
    lease_token bytea, objects bytea[], scopes bytea[], kinds smallint[], versions bytea[],
    events bytea[], ties boolean[], tenants text[]
) RETURNS void {function_settings} AS $$
BEGIN
    INSERT INTO {schema}.inbox_marks (object, scope, kind, version, event, tied, tenant)
    SELECT mark.* FROM unnest(objects, scopes, kinds, versions, events, ties, tenants) mark (object),
        LATERAL (
            SELECT FROM {schema}.inbox_objects
            WHERE object = mark.object AND holder_token = lease_token LIMIT 1 FOR UPDATE) held
    ON CONFLICT (object, scope, kind) DO UPDATE
    SET version = excluded.version, event = excluded.event, tied = excluded.tied;
END $$;
