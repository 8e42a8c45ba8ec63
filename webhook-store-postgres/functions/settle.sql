-- Takes the leases sorted by sequence. Returns those that were running.
CREATE OR REPLACE FUNCTION {schema}.inbox_extend(sequences bigint[], tokens bytea[], duration bigint)
RETURNS TABLE (applied_sequence bigint, applied_token bytea) {function_settings} AS $$
BEGIN
    RETURN QUERY
    UPDATE {schema}.inbox_queue SET due_at = clock_timestamp() + {schema}.microseconds(duration)
    WHERE sequence = ANY (ARRAY(
        SELECT q.sequence FROM unnest(sequences, tokens) lease (sequence, token), LATERAL (
            SELECT sequence, running FROM {schema}.inbox_queue
            WHERE sequence = lease.sequence AND token = lease.token LIMIT 1 FOR UPDATE) q
        WHERE q.running))
    RETURNING sequence, token;
END $$;

-- Takes the leases sorted by sequence, and for each the state that follows, the attempts given
-- back, the wait if it stays pending, and the error if any. Returns those that it ended, and
-- those that had ended before.
CREATE OR REPLACE FUNCTION {schema}.inbox_settle(
    sequences bigint[], tokens bytea[], states text[], given_back integer[], waits bigint[],
    errors bytea[]
) RETURNS TABLE (applied_sequence bigint, applied_token bytea) {function_settings} AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    ended integer[];
    finished tid[];
    requeued integer[];
    freed bytea[];
    i integer;
BEGIN
    WITH held AS MATERIALIZED (
        SELECT s.*, q.ctid, q.attempts, q.object, q.source
        FROM unnest(sequences, tokens, states, errors)
            WITH ORDINALITY s (sequence, token, state, error, place),
        LATERAL (
            SELECT ctid, attempts, object, source, running FROM {schema}.inbox_queue
            WHERE sequence = s.sequence AND token = s.token LIMIT 1 FOR UPDATE) q
        WHERE q.running
    ), failure AS (
        INSERT INTO {schema}.inbox_failures (sequence, attempt, failed_at, error)
        SELECT sequence, attempts, moment, error FROM held WHERE error IS NOT NULL
    ), outcome AS (
        INSERT INTO {schema}.inbox_outcomes (
            sequence, state, attempts, token, finished_at, source, has_spare_payload)
        SELECT sequence, state, attempts - given_back[place], token, moment, source, state <> 'dead'
        FROM held WHERE state <> 'pending'
    )
    SELECT coalesce(array_agg(place), '{}'),
        array_agg(ctid) FILTER (WHERE state <> 'pending'),
        coalesce(array_agg(place) FILTER (WHERE state = 'pending'), '{}'),
        array_agg(object) FILTER (WHERE object IS NOT NULL)
    INTO ended, finished, requeued, freed FROM held;

    DELETE FROM {schema}.inbox_queue WHERE ctid = ANY (finished);
    FOREACH i IN ARRAY requeued LOOP
        UPDATE {schema}.inbox_queue
        SET running = false, attempts = attempts - given_back[i],
            due_at = moment + {schema}.microseconds(waits[i])
        WHERE sequence = sequences[i];
    END LOOP;
    IF freed IS NOT NULL THEN
        PERFORM {schema}.inbox_free_and_unpark(freed);
    END IF;

    RETURN QUERY SELECT sequences[place], tokens[place] FROM unnest(ended) place;
    IF cardinality(ended) < cardinality(sequences) THEN
        RETURN QUERY SELECT s.sequence, s.token
        FROM unnest(sequences, tokens) WITH ORDINALITY s (sequence, token, place)
        WHERE place <> ALL (ended) AND s.token = coalesce(
            (SELECT token FROM {schema}.inbox_outcomes WHERE sequence = s.sequence),
            (SELECT token FROM {schema}.inbox_queue WHERE sequence = s.sequence));
    END IF;
END $$;

-- The last statement of a handler's transaction. Answers `done` or `done, published`. The commit
-- comes in the same message, so only an error can stop it: `WK001` if the lease is not running, and
-- `WK002` if the transaction that the store began is over.
CREATE OR REPLACE FUNCTION {schema}.inbox_mark_done(lease_sequence bigint, lease_token bytea)
RETURNS text {function_settings} AS $$
DECLARE
    ended record;
BEGIN
    IF current_setting('webhook_kit.in_transaction', true) IS DISTINCT FROM 'yes' THEN
        RAISE SQLSTATE 'WK002' USING MESSAGE = 'the handler has ended its transaction';
    END IF;
    DELETE FROM {schema}.inbox_queue
    WHERE sequence = lease_sequence AND CASE WHEN running THEN token END = lease_token
    RETURNING attempts, source, object INTO ended;
    IF NOT FOUND THEN
        RAISE SQLSTATE 'WK001' USING MESSAGE = 'the lease on the event was lost';
    END IF;
    INSERT INTO {schema}.inbox_outcomes (
        sequence, state, attempts, token, finished_at, source, has_spare_payload)
    VALUES (
        lease_sequence, 'done', ended.attempts, lease_token, clock_timestamp(), ended.source, true);
    IF ended.object IS NOT NULL THEN
        PERFORM {schema}.inbox_free_and_unpark(ARRAY[ended.object]);
    END IF;
    RETURN CASE current_setting('webhook_kit.has_published', true)
        WHEN 'yes' THEN 'done, published' ELSE 'done' END;
END $$;

CREATE OR REPLACE FUNCTION {schema}.inbox_free_and_unpark(objects bytea[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- Several are locked in order, so that two calls cannot deadlock.
    IF cardinality(objects) > 1 THEN
        PERFORM FROM {schema}.inbox_objects WHERE object = ANY (objects) ORDER BY object FOR UPDATE;
    END IF;
    UPDATE {schema}.inbox_objects SET holder = NULL, holder_token = NULL
    WHERE object = ANY (objects);
    PERFORM {schema}.inbox_unpark(objects);
END $$;

-- Puts each object's first parked event back in line. The caller has locked the objects.
CREATE OR REPLACE FUNCTION {schema}.inbox_unpark(objects bytea[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE {schema}.inbox_queue SET parked = false WHERE sequence = ANY (ARRAY(
        SELECT head.sequence FROM unnest(objects) freed, LATERAL (
            SELECT sequence FROM {schema}.inbox_queue WHERE object = freed AND parked
            ORDER BY due_at, sequence LIMIT 1) head));
END $$;
