-- Leases due events from one of a source's two lines, the live events or the replayed ones, and
-- returns their sequences in order. It parks at most `parks_left` events, and stops when it has.
--
-- It reads the queue in order of due time, as many candidates in each round as there is room for.
-- Another round is needed only when some could not be taken, because their object is busy or
-- another transaction has locked them. Locked rows are skipped and never waited for, so it cannot
-- deadlock.
CREATE OR REPLACE FUNCTION {schema}.inbox_take_due(
    lease_token bytea, of_source text, replays boolean, room bigint, duration interval,
    expiry_error bytea, floor timestamptz, moment timestamptz,
    INOUT bytes_left bigint, INOUT parks_left bigint, OUT leased bigint[]
) LANGUAGE plpgsql AS $$
DECLARE
    after_due timestamptz := coalesce(floor, '-infinity');
    after_sequence bigint := 0;
    -- Objects that another transaction has locked. Later rounds leave out their events.
    passed bytea[] := '{}';
    seen bigint[];
    seen_objects bytea[];
    wanted bigint[];
    locked_objects bytea[];
    taken bigint[];
    taken_rows tid[];
    taken_bytes bigint;
BEGIN
    leased := '{}';
    WHILE room > 0 AND bytes_left > 0 LOOP
        SELECT array_agg(sequence ORDER BY due_at, sequence), max(due_at),
            array_agg(sequence) FILTER (WHERE object IS NULL),
            array_agg(DISTINCT object) FILTER (WHERE object IS NOT NULL)
        INTO seen, after_due, wanted, seen_objects
        FROM (
            SELECT sequence, due_at, object FROM {schema}.inbox_queue
            WHERE source = of_source AND (attempts_before_replay <> 0) = replays AND NOT parked
                AND due_at <= moment AND (due_at, sequence) > (after_due, after_sequence)
                AND (object IS NULL OR object <> ALL (passed))
            ORDER BY due_at, sequence LIMIT room) candidate;
        EXIT WHEN seen IS NULL;
        after_sequence := seen[cardinality(seen)];

        IF seen_objects IS NOT NULL THEN
            locked_objects := ARRAY(
                SELECT object FROM {schema}.inbox_objects WHERE object = ANY (seen_objects)
                FOR UPDATE SKIP LOCKED);
            IF cardinality(locked_objects) < cardinality(seen_objects) THEN
                passed := passed
                    || ARRAY(SELECT unnest(seen_objects) EXCEPT SELECT unnest(locked_objects));
            END IF;
            -- At most one event of each object may run. For a free object that is its earliest
            -- unparked event, which is looked up afresh because it may have been unparked since the
            -- candidates were read. For a held object it is the holder itself, if that is among the
            -- candidates, which means that its lease has expired.
            wanted := wanted || ARRAY(
                SELECT coalesce(o.holder, (
                    SELECT sequence FROM {schema}.inbox_queue WHERE object = o.object
                    ORDER BY parked, due_at, sequence LIMIT 1))
                FROM {schema}.inbox_objects o
                WHERE o.object = ANY (locked_objects)
                    AND (o.holder IS NULL OR o.holder = ANY (seen)));
        END IF;

        -- Takes the wanted events up to the one that crosses the limit in bytes. One that is due
        -- and still `running` has an expired lease, which is recorded as a failed attempt.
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

        -- A lease lasts at least a microsecond. One that ended at `moment` would leave the event
        -- due, and a later round of this call would take it again.
        UPDATE {schema}.inbox_queue
        SET running = true, token = lease_token, attempts = attempts + 1,
            due_at = moment + greatest(duration, interval '1 microsecond')
        WHERE ctid = ANY (taken_rows);

        IF seen_objects IS NOT NULL THEN
            parks_left := parks_left
                - {schema}.inbox_hold_and_park(lease_token, taken, locked_objects, moment, parks_left);
        END IF;
        leased := leased || taken;
        bytes_left := bytes_left - taken_bytes;
        EXIT WHEN cardinality(seen) < room OR parks_left = 0;
        room := room - cardinality(taken);
    END LOOP;
END $$;

-- Makes each taken event the holder of its object. Then it parks the other due events of every
-- object that is held, which takes them out of the index that leases read until the object is free.
-- It parks at most `most`, the earliest first, and returns how many. The caller has locked the
-- objects.
CREATE OR REPLACE FUNCTION {schema}.inbox_hold_and_park(
    lease_token bytea, taken bigint[], objects bytea[], moment timestamptz, most bigint
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    taker record;
    parked_now bigint;
BEGIN
    FOR taker IN SELECT sequence, object FROM {schema}.inbox_queue WHERE sequence = ANY (taken) LOOP
        UPDATE {schema}.inbox_objects SET holder = taker.sequence, holder_token = lease_token
        WHERE object = taker.object;
    END LOOP;

    UPDATE {schema}.inbox_queue SET parked = true WHERE sequence = ANY (ARRAY(
        SELECT waiting.sequence FROM {schema}.inbox_objects o, LATERAL (
            SELECT sequence FROM {schema}.inbox_queue
            WHERE object = o.object AND (parked, due_at) <= (false, moment) AND NOT running
            ORDER BY object, parked, due_at, sequence LIMIT most FOR UPDATE SKIP LOCKED) waiting
        WHERE o.object = ANY (objects) AND o.holder IS NOT NULL LIMIT most));
    GET DIAGNOSTICS parked_now = ROW_COUNT;
    RETURN parked_now;
END $$;

-- Leases each source's due events, up to its quota and its rate limit. A repeat of a request whose
-- reply was lost gets the events that its token already holds instead, if there are any. A source's
-- floor is null, or what `inbox_find_floor` has answered.
CREATE OR REPLACE FUNCTION {schema}.inbox_lease_events(
    lease_token bytea, sources text[], quotas bigint[], rates integer[], floors bigint[],
    max_bytes bigint, duration bigint, expiry_error bytea, is_repeat boolean
) RETURNS bigint[] {function_settings} AS $$
DECLARE
    leased bigint[];
    moment timestamptz;
    bytes_left bigint := greatest(max_bytes, 1);
    parks_left bigint := 500;
    state {schema}.inbox_sources;
    allowed bigint;
    own bigint[];
    replays boolean;
    part record;
BEGIN
    -- The lock on the token makes a repeat wait for the first request, which may still be running.
    -- Otherwise the repeat would not see those leases, and would take a second set.
    PERFORM pg_advisory_xact_lock(hashtextextended(encode(lease_token, 'hex'), 0));
    IF is_repeat THEN
        SELECT array_agg(sequence ORDER BY sequence) INTO leased FROM {schema}.inbox_queue
        WHERE running AND token = lease_token AND due_at > clock_timestamp();
    END IF;
    IF leased IS NOT NULL THEN
        RETURN leased;
    END IF;

    IF cardinality(array_remove(rates, NULL)) > 0 THEN
        INSERT INTO {schema}.inbox_sources (name)
        SELECT source FROM unnest(sources, rates) quota (source, rate)
        WHERE rate IS NOT NULL
            AND (SELECT true FROM {schema}.inbox_sources WHERE name = source) IS NULL
        ORDER BY source ON CONFLICT DO NOTHING;
    END IF;

    moment := clock_timestamp();
    FOR i IN 1..cardinality(sources) LOOP
        IF rates[i] IS NULL THEN
            SELECT * INTO state FROM {schema}.inbox_sources WHERE name = sources[i];
        ELSE
            -- Whoever has the lock is spending the same allowance.
            SELECT * INTO state FROM {schema}.inbox_sources WHERE name = sources[i]
            FOR UPDATE SKIP LOCKED;
            CONTINUE WHEN NOT FOUND;
        END IF;
        CONTINUE WHEN state.paused OR {schema}.inbox_is_route_of_paused(sources[i]);

        allowed := least(quotas[i], {schema}.rate_allowance(rates[i], state.spent_until, moment));
        own := '{}';
        FOREACH replays IN ARRAY ARRAY[false, true] LOOP
            EXIT WHEN cardinality(own) >= allowed;
            part := {schema}.inbox_take_due(
                lease_token, sources[i], replays, allowed - cardinality(own),
                {schema}.microseconds(duration), expiry_error, {schema}.unix_time(floors[i]), moment,
                bytes_left, parks_left);
            own := own || part.leased;
            bytes_left := part.bytes_left;
            parks_left := part.parks_left;
        END LOOP;
        leased := leased || own;
        IF rates[i] IS NOT NULL THEN
            state.spent_until :=
                {schema}.rate_spend(rates[i], state.spent_until, moment, cardinality(own));
            UPDATE {schema}.inbox_sources
            SET spent_until = state.spent_until,
                allowed_at = {schema}.rate_opens_at(rates[i], state.spent_until)
            WHERE name = sources[i];
        END IF;
    END LOOP;
    RETURN coalesce(leased, '{}');
END $$;

-- Reads the leased events that the token still holds, in the order given, with their objects'
-- marks. The caller works out each verdict, and calls `inbox_save_marks`. The marks cannot move in
-- between, because each event holds its object until it is settled.
CREATE OR REPLACE FUNCTION {schema}.inbox_read_leased(lease_token bytea, leased bigint[]) RETURNS TABLE (
    sequence bigint, key bytea, received_at timestamptz, tenant text, source text,
    request_id text, event_time timestamptz, event_id bytea, delivery_id bytea, event_type bytea,
    content_type bytea, headers bytea, query bytea, payload bytea, attempts integer, step integer,
    failed_attempts integer[], failure_times timestamptz[], failure_errors bytea[],
    replayed_from text, object bytea, version bytea, mark_versions bytea[], mark_events bytea[],
    mark_ties boolean[], waiting_since timestamptz
) {function_settings} AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT e.sequence, e.key, e.received_at, e.tenant, e.source, e.request_id, e.event_time,
        e.event_id, e.delivery_id, e.event_type, e.content_type, e.headers, e.query, e.payload,
        q.attempts, q.attempts - greatest(q.attempts_before_replay, 0) - q.extra_attempts,
        f.attempts, f.times,
        f.errors,
        -- An event that format 1 replayed has no `replayed_from`. If its last attempt before the
        -- replay failed it was dead, and otherwise it is taken to have been done.
        coalesce(q.replayed_from, CASE WHEN q.attempts_before_replay = ANY (f.attempts) THEN 'dead'
            WHEN q.attempts_before_replay > 0 THEN 'done' END),
        e.object, e.version, m.versions, m.events, m.ties, coalesce(q.replayed_at, e.received_at)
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
        -- A stored version has its scope from byte 34 on (see `Version::to_bytes`). The three parts
        -- find all the object's marks for a version with no scope; the marks of its own scope and
        -- of none for a version that has one; and the mark that format 1 left, unless the tenant
        -- has been erased.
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

-- Saves the marks that a lease has moved. The arrays are sorted by object, so that two calls lock
-- in the same order. An object that this token no longer holds is skipped, so that a late worker
-- cannot overwrite a newer mark.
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
