-- Lists up to `most` endpoints that have due deliveries, in order of id and starting behind
-- `after`.
--
-- Only deliveries that are flagged `ready` are in the index by endpoint, so it first flags those
-- that have fallen due. Then it jumps through that index from one endpoint to the next, so that a
-- large backlog costs no more than a small one. It skips locked rows, and never waits for one.
CREATE OR REPLACE FUNCTION {schema}.outbox_due_endpoints(after text, most bigint, count_up_to bigint)
RETURNS TABLE (
    endpoint text, due bigint, is_failing boolean
) {function_settings} SET enable_sort = off AS $$
DECLARE
    moment timestamptz := clock_timestamp();
BEGIN
    UPDATE {schema}.outbox_queue SET ready = true WHERE sequence = ANY (ARRAY(
        SELECT sequence FROM {schema}.outbox_queue WHERE NOT ready AND due_at <= moment
        ORDER BY due_at LIMIT 10000 FOR UPDATE SKIP LOCKED));

    RETURN QUERY
    -- Each jump reads two index entries, which shows whether the endpoint has one due delivery or
    -- several. That is all that a dispatcher asks; a higher `count_up_to` needs the separate count
    -- below.
    WITH RECURSIVE line (endpoint_id, seen, place) AS (
        SELECT after COLLATE "C", 0::bigint, 0
        UNION ALL
        SELECT following.*, place + 1 FROM line, LATERAL (
            SELECT min(endpoint_id),
                CASE WHEN min(endpoint_id) = max(endpoint_id) THEN count(*) ELSE 1 END
            FROM (
                SELECT endpoint_id FROM {schema}.outbox_queue
                WHERE ready AND endpoint_id > line.endpoint_id
                ORDER BY endpoint_id, due_at LIMIT 2) heads
            HAVING count(*) > 0) following
        WHERE place < most
    )
    SELECT line.endpoint_id,
        CASE WHEN seen < 2 OR count_up_to <= 2 THEN least(seen, count_up_to) ELSE (
            SELECT count(*) FROM (
                SELECT FROM {schema}.outbox_queue WHERE ready AND endpoint_id = line.endpoint_id
                ORDER BY due_at LIMIT count_up_to) counted) END,
        (SELECT failing_since FROM {schema}.endpoints WHERE id = line.endpoint_id) IS NOT NULL
    FROM line WHERE place > 0;
END $$;

-- Leases up to its quota of ready deliveries from each endpoint, until `max_bytes` is reached, and
-- returns their sequences in order. Deliveries to a deleted endpoint end as skipped instead, and so
-- do those to a disabled one, except for test events.
CREATE OR REPLACE FUNCTION {schema}.outbox_take_ready(
    lease_token bytea, endpoint_ids text[], quotas bigint[], max_bytes bigint, duration interval
) RETURNS bigint[] {function_settings} SET enable_sort = off AS $$
DECLARE
    lease_end timestamptz := clock_timestamp() + duration;
    leased bigint[] := '{}';
    leased_rows tid[] := '{}';
    bytes_left bigint := greatest(max_bytes, 1);
    quota record;
    head record;
    refused bigint[];
BEGIN
    FOR quota IN
        -- `is_enabled` is null for an endpoint that was deleted.
        SELECT q.*,
            (SELECT disabled_at IS NULL FROM {schema}.endpoints WHERE id = q.id) AS is_enabled
        FROM unnest(endpoint_ids, quotas) q (id, most)
    LOOP
        refused := NULL;
        FOR head IN
            SELECT ctid, sequence, payload_size, is_test FROM {schema}.outbox_queue
            WHERE ready AND endpoint_id = quota.id
            ORDER BY due_at, sequence LIMIT quota.most FOR UPDATE SKIP LOCKED
        LOOP
            IF quota.is_enabled IS NOT NULL AND (quota.is_enabled OR head.is_test) THEN
                leased := leased || head.sequence;
                leased_rows := leased_rows || head.ctid;
                bytes_left := bytes_left - head.payload_size;
                EXIT WHEN bytes_left <= 0;
            ELSE
                refused := refused || head.sequence;
            END IF;
        END LOOP;
        IF refused IS NOT NULL THEN
            PERFORM {schema}.outbox_skip(refused);
            -- Automatic disabling skips only the first part of a large backlog, so this skips some
            -- more of it.
            PERFORM {schema}.outbox_skip_waiting(quota.id, 1000);
        END IF;
        EXIT WHEN bytes_left <= 0;
    END LOOP;

    UPDATE {schema}.outbox_queue
    SET running = true, ready = false, token = lease_token, due_at = lease_end
    WHERE ctid = ANY (leased_rows);
    RETURN leased;
END $$;

-- Leases ready deliveries. A repeat of a request whose reply was lost gets the deliveries that its
-- token already holds instead, if there are any.
CREATE OR REPLACE FUNCTION {schema}.outbox_lease_deliveries(
    lease_token bytea, endpoint_ids text[], quotas bigint[], max_bytes bigint, duration bigint,
    is_repeat boolean
) RETURNS bigint[] {function_settings} AS $$
DECLARE
    leased bigint[];
BEGIN
    -- The lock on the token makes a repeat wait for the first request, which may still be running.
    -- Otherwise the repeat would not see those leases, and would take a second set.
    PERFORM pg_advisory_xact_lock(hashtextextended(encode(lease_token, 'hex'), 0));
    IF is_repeat THEN
        SELECT array_agg(sequence ORDER BY sequence) INTO leased FROM {schema}.outbox_queue
        WHERE running AND token = lease_token AND due_at > clock_timestamp();
    END IF;
    IF leased IS NULL THEN
        leased := {schema}.outbox_take_ready(
            lease_token, endpoint_ids, quotas, max_bytes, {schema}.microseconds(duration));
    END IF;
    RETURN leased;
END $$;

-- Reads the leased deliveries that the token still holds, in the order given, with their events and
-- endpoints. It is apart from the lease so that no lock is held while payloads are sent.
CREATE OR REPLACE FUNCTION {schema}.outbox_read_leased(lease_token bytea, leased bigint[]) RETURNS TABLE (
    delivery bigint, step integer, event_id text, event_type text, content_type text,
    payload bytea, endpoint {schema}.endpoints
) {function_settings} AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT q.sequence, q.step, e.event_id, e.event_type, e.content_type, e.payload, target.whole
    FROM unnest(leased) WITH ORDINALITY taken (sequence, place)
    CROSS JOIN LATERAL (
        SELECT * FROM {schema}.outbox_queue WHERE sequence = taken.sequence LIMIT 1) q
    CROSS JOIN LATERAL (SELECT * FROM {schema}.outbox_events WHERE sequence = q.event LIMIT 1) e
    CROSS JOIN LATERAL (
        SELECT one AS whole FROM {schema}.endpoints one WHERE id = q.endpoint_id LIMIT 1) target
    WHERE q.token = lease_token
    ORDER BY taken.place;
END $$;
