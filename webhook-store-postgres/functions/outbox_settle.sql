-- These functions take the leases sorted by sequence. They compare the token with
-- `CASE WHEN running THEN token END`, which matches only a running lease. A plain `running AND ...`
-- would let the planner scan an index of all running rows instead of using the primary key.

-- Returns the leases that were running.
CREATE OR REPLACE FUNCTION {schema}.outbox_extend(sequences bigint[], tokens bytea[], duration bigint)
RETURNS TABLE (applied_sequence bigint, applied_token bytea) {function_settings} AS $$
DECLARE
    lease_end timestamptz := clock_timestamp() + {schema}.microseconds(duration);
BEGIN
    -- A lane is looked at again when a lease was to end, so only a shorter one needs a wake.
    INSERT INTO {schema}.outbox_wakes (turn, endpoint_id)
    SELECT DISTINCT hashtext(tenant), endpoint_id FROM {schema}.outbox_queue
    WHERE sequence = ANY (sequences) AND due_at > lease_end;

    RETURN QUERY
    UPDATE {schema}.outbox_queue SET due_at = lease_end
    WHERE sequence = ANY (ARRAY(
        SELECT q.sequence FROM unnest(sequences, tokens) lease (sequence, token), LATERAL (
            SELECT sequence FROM {schema}.outbox_queue
            WHERE sequence = lease.sequence AND CASE WHEN running THEN token END = lease.token
            LIMIT 1 FOR UPDATE) q))
    RETURNING sequence, token;
END $$;

-- Locks the running leases and their endpoints, so that the caller can work out the endpoints'
-- health. A lease whose endpoint was deleted is left out of the answer.
CREATE OR REPLACE FUNCTION {schema}.outbox_lock_health(sequences bigint[], tokens bytea[]) RETURNS TABLE (
    held_sequence bigint, held_token bytea, event_type text, passes_as_test boolean, moment timestamptz,
    endpoint {schema}.endpoints
) {function_settings} AS $$
BEGIN
    PERFORM FROM {schema}.endpoints
    WHERE id = ANY (ARRAY(
        SELECT endpoint_id FROM {schema}.outbox_queue WHERE sequence = ANY (sequences)))
    ORDER BY id FOR UPDATE;

    RETURN QUERY
    SELECT q.sequence, q.token,
        (SELECT e.event_type FROM {schema}.outbox_events e WHERE sequence = q.event),
        q.is_test, clock_timestamp(), target.whole
    FROM unnest(sequences, tokens) lease (sequence, token), LATERAL (
        SELECT * FROM {schema}.outbox_queue
        WHERE sequence = lease.sequence AND CASE WHEN running THEN token END = lease.token
        LIMIT 1 FOR UPDATE) q,
    LATERAL (
        SELECT one AS whole FROM {schema}.endpoints one WHERE id = q.endpoint_id LIMIT 1) target;
END $$;

-- Takes for each lease the state that follows, the wait if it stays pending, and the attempt if
-- there was one. Returns those that it ended, and those that had ended before.
--
-- The last three arguments give, for each lease, a health that the core has found its attempt to
-- leave as it is. If an endpoint has any other, the function changes nothing and returns one row of
-- nulls. They are null when the caller has been through `outbox_lock_health` and saves the health
-- itself.
CREATE OR REPLACE FUNCTION {schema}.outbox_settle(
    sequences bigint[], tokens bytea[], states text[], waits bigint[], start_times bigint[],
    durations bigint[], statuses integer[], errors bytea[], bodies bytea[], documents text[],
    steady_failures bigint[], steady_failing_times bigint[], steady_disabled_times bigint[]
) RETURNS TABLE (applied_sequence bigint, applied_token bytea) {function_settings} AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    ended integer[];
    finished tid[];
    requeued integer[];
    resent bigint[];
    i integer;
BEGIN
    IF steady_failures IS NOT NULL THEN
        -- Otherwise a delivery could start to wait just after disabling has skipped the others.
        IF 'pending' = ANY (states) THEN
            PERFORM FROM {schema}.endpoints WHERE id = ANY (ARRAY(
                SELECT (SELECT endpoint_id FROM {schema}.outbox_queue WHERE sequence = s.sequence)
                FROM unnest(sequences, states) s (sequence, state) WHERE state = 'pending'))
            ORDER BY id FOR SHARE;
        END IF;
        IF EXISTS (
            SELECT FROM (
                SELECT DISTINCT s.failures, s.failing, s.disabled, (
                    SELECT endpoint_id FROM {schema}.outbox_queue WHERE sequence = s.sequence)
                FROM unnest(
                    sequences, start_times, steady_failures, steady_failing_times,
                    steady_disabled_times) s (sequence, started, failures, failing, disabled)
                WHERE started IS NOT NULL) attempted,
            LATERAL (SELECT * FROM {schema}.endpoints WHERE id = endpoint_id LIMIT 1) e
            WHERE (consecutive_failures, failing_since, disabled_at) IS DISTINCT FROM
                (failures, {schema}.unix_time(failing), {schema}.unix_time(disabled)))
        THEN
            RETURN NEXT;
            RETURN;
        END IF;
    END IF;

    WITH held AS MATERIALIZED (
        SELECT q.*, s.place::integer, CASE
            WHEN s.state <> 'pending' THEN s.state
            WHEN (SELECT disabled_at IS NULL OR q.is_test FROM {schema}.endpoints
                WHERE id = q.endpoint_id) THEN 'pending'
            ELSE 'skipped' END AS state
        FROM unnest(sequences, tokens, states) WITH ORDINALITY s (sequence, token, state, place),
        LATERAL (
            SELECT ctid, * FROM {schema}.outbox_queue
            WHERE sequence = s.sequence AND CASE WHEN running THEN token END = s.token
            LIMIT 1 FOR UPDATE) q
    ), attempt AS (
        INSERT INTO {schema}.outbox_attempts (
            delivery, started_at, duration_micros, status, error, response_body, details)
        SELECT coalesce(resend_of, sequence), {schema}.unix_time(start_times[place]), durations[place], statuses[place],
            errors[place], bodies[place], documents[place]
        FROM held WHERE start_times[place] IS NOT NULL
    ), outcome AS (
        INSERT INTO {schema}.outbox_outcomes (
            sequence, event, published_at, finished_at, is_test, state, endpoint_id, tenant, token)
        SELECT sequence, event, published_at, moment, is_test, state, endpoint_id, tenant, token
        FROM held WHERE state <> 'pending' AND resend_of IS NULL
    ), woken AS (
        INSERT INTO {schema}.outbox_wakes (turn, endpoint_id)
        SELECT hashtext(tenant), endpoint_id FROM held GROUP BY 1, 2
        HAVING bool_or(state = 'pending')
            OR (SELECT ordered FROM {schema}.endpoints WHERE id = endpoint_id)
    )
    SELECT coalesce(array_agg(place), '{}'),
        array_agg(ctid) FILTER (WHERE state <> 'pending'),
        coalesce(array_agg(place) FILTER (WHERE state = 'pending'), '{}'),
           array_agg(resend_of) FILTER (WHERE state = 'delivered' AND resend_of IS NOT NULL)
    INTO ended, finished, requeued, resent FROM held;

    DELETE FROM {schema}.outbox_queue WHERE ctid = ANY (finished);
    FOREACH i IN ARRAY requeued LOOP
        UPDATE {schema}.outbox_queue
        SET running = false, due_at = moment + {schema}.microseconds(waits[i]),
            step = step + (start_times[i] IS NOT NULL AND hurried_by IS NULL)::integer,
            hurried_by = CASE WHEN start_times[i] IS NULL THEN hurried_by END
        WHERE sequence = sequences[i];
    END LOOP;
    IF resent IS NOT NULL THEN
        PERFORM {schema}.outbox_mark_delivered(resent);
    END IF;

    RETURN QUERY SELECT sequences[place], tokens[place] FROM unnest(ended) place;
    IF cardinality(ended) < cardinality(sequences) THEN
        RETURN QUERY SELECT s.sequence, s.token
        FROM unnest(sequences, tokens) WITH ORDINALITY s (sequence, token, place)
        WHERE place <> ALL (ended) AND s.token = coalesce(
            (SELECT token FROM {schema}.outbox_outcomes WHERE sequence = s.sequence),
            (SELECT token FROM {schema}.outbox_queue WHERE sequence = s.sequence));
    END IF;
END $$;

-- The caller has locked the endpoints.
CREATE OR REPLACE FUNCTION {schema}.outbox_save_health(
    ids text[], failures bigint[], failing_times bigint[], disabled_times bigint[], reasons text[]
) RETURNS void {function_settings} AS $$
BEGIN
    FOR i IN 1..cardinality(ids) LOOP
        UPDATE {schema}.endpoints
        SET consecutive_failures = failures[i],
            failing_since = {schema}.unix_time(failing_times[i]),
            disabled_at = {schema}.unix_time(disabled_times[i]), disabled_reason = reasons[i]
        WHERE id = ids[i];
    END LOOP;
END $$;
