-- These notes hold for all the files in this folder.
--
-- A write of several steps is one function, and so one round trip. A client that stalls therefore
-- cannot hold locks between the steps. No write returns payloads either: Postgres sends the result
-- before it commits, so a large result that the client does not read would keep the locks held.
--
-- Except in searches, plans are cached, and a queue that was empty when its plan was made can be
-- huge when the plan is reused. So the functions leave the planner no bad choice, in three ways.
--
-- They turn sequential and bitmap scans off, and reach rows by `= ANY (keys)` or by a lateral
-- subquery. A `LIMIT` or `OFFSET 0` keeps such a subquery from being merged into a join.
-- A helper that only such functions call inherits their settings, and saves the cost of its own.
--
-- They write some conditions in a form that matches no index, so that the rows are found by their
-- keys. One form is a `CASE`. Another is `(parked, due_at) <= (false, moment)`, which means "due
-- and not parked"; a plain `NOT parked` would let the planner read all of the index of due events.
--
-- They return to a row that they have locked by its `ctid`, its place on disk, which nobody else
-- can change while the lock is held.

-- Whole seconds and the rest are converted apart. An interval is multiplied in floating point, so a
-- large amount would lose its last microseconds in a single step.
CREATE OR REPLACE FUNCTION {schema}.microseconds(amount bigint) RETURNS interval LANGUAGE sql IMMUTABLE AS $$
    SELECT amount / 1000000 * interval '1 second' + amount % 1000000 * interval '1 microsecond'
$$;

CREATE OR REPLACE FUNCTION {schema}.unix_time(micros bigint) RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT timestamptz 'epoch' + {schema}.microseconds(micros)
$$;

-- Makes this transaction's commit wait for the synchronous standby, if there is one.
--
-- Postgres waits only at a commit that wrote something, and finding a duplicate writes nothing. Yet
-- the first copy may not be on the standby: if the server restarted while that commit waited, the
-- copy is visible here alone. Acknowledging the duplicate could then lose the event in a failover.
-- So this writes an empty message to the log, and the wait for it covers all earlier commits.
CREATE OR REPLACE FUNCTION {schema}.await_standby() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('synchronous_standby_names') <> '' THEN
        PERFORM pg_logical_emit_message(true, 'webhook_kit', '');
    END IF;
END $$;

-- Raises `synchronous_commit` for this transaction if it is too low for a durable commit. Each
-- connection checks the setting when it opens, but a reload of the server's configuration can lower
-- it later. So a write that will be acknowledged checks again.
CREATE OR REPLACE FUNCTION {schema}.require_flush() RETURNS text LANGUAGE sql AS $$
    SELECT CASE WHEN current_setting('synchronous_commit') IN ('off', 'local')
        THEN set_config('synchronous_commit', 'on', true) END
$$;

-- Adds a row for each object that has none. Those that have one are filtered out first, because
-- `ON CONFLICT` would wait for any transaction that is updating the row, such as a lease.
CREATE OR REPLACE FUNCTION {schema}.inbox_add_objects(objects bytea[]) RETURNS void {function_settings} AS $$
BEGIN
    INSERT INTO {schema}.inbox_objects (object)
    SELECT DISTINCT named FROM unnest(objects) named
    WHERE named IS NOT NULL
        AND (SELECT true FROM {schema}.inbox_objects WHERE object = named) IS NULL
    ORDER BY named
    ON CONFLICT DO NOTHING;
END $$;

-- Whether an arrival must be left out although its own key may be new. That is so if its proof (a
-- signature that can vouch for one event only) came with another event, or if its former key (the
-- one that format 1 gave it) belongs to a stored event or a done claim.
--
-- A proof that is new is bound to this event here, by a claim whose token is the first 16 bytes of
-- the event's key. So only the same event can claim that proof again.
CREATE OR REPLACE FUNCTION {schema}.inbox_is_copy(
    own_key bytea, former_key bytea, proof bytea, proof_lifetime bigint
) RETURNS boolean {function_settings} AS $$
BEGIN
    IF proof IS NOT NULL THEN
        IF NOT ({schema}.dedup_claim_key(proof, substr(own_key, 1, 16), proof_lifetime)).is_claimed
        THEN
            RETURN true;
        END IF;
    END IF;
    RETURN EXISTS (SELECT FROM {schema}.inbox_events WHERE key = former_key) OR EXISTS (
        SELECT FROM {schema}.dedup_keys
        WHERE key = former_key AND CASE WHEN done THEN expires_at END > clock_timestamp());
END $$;

-- Deletes those of the newly inserted events whose keys are done claims, and returns how many. Such
-- an event was handled in inline mode, or was pruned with its key kept.
--
-- The check comes after the insert because pruning replaces an event with a claim. If it did so
-- between an earlier check and the insert, the check would find no claim and the insert no
-- conflict.
CREATE OR REPLACE FUNCTION {schema}.inbox_withdraw_claimed(sequences bigint[])
RETURNS integer {function_settings} AS $$
DECLARE
    claimed bigint[] := ARRAY(
        SELECT sequence FROM {schema}.inbox_events e
        WHERE sequence = ANY (sequences) AND (
            SELECT done AND expires_at > clock_timestamp() FROM {schema}.dedup_keys
            WHERE key = e.key));
BEGIN
    DELETE FROM {schema}.inbox_queue WHERE sequence = ANY (claimed);
    DELETE FROM {schema}.inbox_events WHERE sequence = ANY (claimed);
    RETURN cardinality(claimed);
END $$;

-- Stores the events that are new. The arrays have one element for each event, and are sorted by
-- key, so that two batches lock their keys in the same order and cannot deadlock. `places` gives
-- the order of arrival, in which the sequences are assigned. The last three arrays are empty if no
-- event has a former key or a proof.
--
-- Returns no rows if every event was new. Otherwise it returns each key with the id of the request
-- that stored it, or null if no event has the key. From that the caller tells its own events from
-- duplicates.
CREATE OR REPLACE FUNCTION {schema}.inbox_accept(
    places integer[], keys bytea[], tenants text[], sources text[], request_ids text[],
    objects bytea[], versions bytea[], event_times bigint[], event_ids bytea[],
    delivery_ids bytea[], event_types bytea[], content_types bytea[], queries bytea[],
    header_lists bytea[], payloads bytea[], former_keys bytea[], proofs bytea[],
    proof_lifetimes bigint[]
) RETURNS TABLE (stored_key bytea, stored_by text) {function_settings} AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    sequences bigint[] :=
        ARRAY(SELECT nextval('{schema}.inbox_events_sequence_seq') FROM unnest(places));
    flush text := {schema}.require_flush();
    copies integer[] := '{}';
    stored integer;
BEGIN
    IF cardinality(former_keys) > 0 THEN
        copies := ARRAY(
            SELECT place FROM (
                SELECT * FROM unnest(places, keys, former_keys, proofs, proof_lifetimes)
                    arrival (place, key, former_key, proof, lifetime)
                WHERE coalesce(former_key, proof) IS NOT NULL ORDER BY proof, place OFFSET 0) sorted
            WHERE {schema}.inbox_is_copy(key, former_key, proof, lifetime));
    END IF;

    WITH new_event AS (
        INSERT INTO {schema}.inbox_events (
            sequence, received_at, key, tenant, source, request_id, object, version, event_time,
            event_id, delivery_id, event_type, content_type, query, headers, payload)
        SELECT sequences[place], moment, key, tenant, source, request_id, object, version,
            timestamptz 'epoch' + {schema}.microseconds(event_time), event_id, delivery_id,
            event_type, content_type, query, headers, payload
        FROM (
            SELECT unnest(places), unnest(keys), unnest(tenants), unnest(sources),
                unnest(request_ids), unnest(objects), unnest(versions), unnest(event_times),
                unnest(event_ids), unnest(delivery_ids), unnest(event_types),
                unnest(content_types), unnest(queries), unnest(header_lists), unnest(payloads)
        ) arrival (
            place, key, tenant, source, request_id, object, version, event_time, event_id,
            delivery_id, event_type, content_type, query, headers, payload)
        WHERE place <> ALL (copies)
        ON CONFLICT (key) DO NOTHING
        RETURNING sequence, source, object, octet_length(payload) AS payload_size
    )
    INSERT INTO {schema}.inbox_queue (sequence, source, object, payload_size, due_at)
    SELECT sequence, source, object, payload_size, moment FROM new_event;
    GET DIAGNOSTICS stored = ROW_COUNT;

    IF EXISTS (SELECT FROM {schema}.dedup_keys WHERE key = ANY (keys)) THEN
        stored := stored - {schema}.inbox_withdraw_claimed(sequences);
    END IF;

    IF cardinality(array_remove(objects, NULL)) > 0 THEN
        PERFORM {schema}.inbox_add_objects(objects);
    END IF;

    IF stored < cardinality(keys) THEN
        PERFORM {schema}.await_standby();
        RETURN QUERY
        SELECT asked, (SELECT request_id FROM {schema}.inbox_events WHERE key = asked)
        FROM unnest(keys) asked;
    END IF;
END $$;

-- Does what `inbox_accept` does, for a single event. Without the arrays it takes a third less time.
CREATE OR REPLACE FUNCTION {schema}.inbox_accept_one(
    key bytea, tenant text, source text, request_id text, object bytea, version bytea,
    event_time bigint, event_id bytea, delivery_id bytea, event_type bytea, content_type bytea,
    query bytea, headers bytea, payload bytea, former_key bytea, proof bytea,
    proof_lifetime bigint, OUT stored_by text
) {function_settings} AS $$
#variable_conflict use_variable
DECLARE
    moment timestamptz := clock_timestamp();
    happened_at timestamptz := {schema}.unix_time(event_time);
    flush text := {schema}.require_flush();
    stored bigint;
BEGIN
    IF coalesce(former_key, proof) IS NOT NULL THEN
        IF {schema}.inbox_is_copy(key, former_key, proof, proof_lifetime) THEN
            PERFORM {schema}.await_standby();
            stored_by := (SELECT e.request_id FROM {schema}.inbox_events e WHERE e.key = key);
            RETURN;
        END IF;
    END IF;

    INSERT INTO {schema}.inbox_events AS e (
        received_at, key, tenant, source, request_id, object, version, event_time, event_id,
        delivery_id, event_type, content_type, query, headers, payload)
    VALUES (moment, key, tenant, source, request_id, object, version, happened_at, event_id,
        delivery_id, event_type, content_type, query, headers, payload)
    ON CONFLICT ON CONSTRAINT inbox_events_key_key DO NOTHING
    RETURNING e.sequence INTO stored;
    IF stored IS NULL THEN
        PERFORM {schema}.await_standby();
        stored_by := (SELECT e.request_id FROM {schema}.inbox_events e WHERE e.key = key);
        RETURN;
    END IF;

    INSERT INTO {schema}.inbox_queue (sequence, source, object, payload_size, due_at)
    VALUES (stored, source, object, octet_length(payload), moment);
    IF EXISTS (SELECT FROM {schema}.dedup_keys claim WHERE claim.key = key) THEN
        IF {schema}.inbox_withdraw_claimed(ARRAY[stored]) > 0 THEN
            RETURN;
        END IF;
    END IF;
    IF object IS NOT NULL THEN
        PERFORM {schema}.inbox_add_objects(ARRAY[object]);
    END IF;
    stored_by := request_id;
END $$;
