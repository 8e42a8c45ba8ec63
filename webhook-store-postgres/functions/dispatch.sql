-- Makes the deliveries whose time has come ready, and then steps from one endpoint's line to the
-- next through the index. Like a lease, it never waits for a row.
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
    -- Each step to the next endpoint reads two rows, which is as far as a dispatcher counts.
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

-- Leases ready deliveries, and returns their sequences in order.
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
            -- Disabling may have left more of a large backlog behind.
            PERFORM {schema}.outbox_skip_waiting(quota.id, 1000);
        END IF;
        EXIT WHEN bytes_left <= 0;
    END LOOP;

    UPDATE {schema}.outbox_queue
    SET running = true, ready = false, token = lease_token, due_at = lease_end
    WHERE ctid = ANY (leased_rows);
    RETURN leased;
END $$;

CREATE OR REPLACE FUNCTION {schema}.outbox_lease_deliveries(
    lease_token bytea, endpoint_ids text[], quotas bigint[], max_bytes bigint, duration bigint,
    is_repeat boolean
) RETURNS bigint[] {function_settings} AS $$
DECLARE
    leased bigint[];
BEGIN
    -- A repeat must wait for the first request, which may still be running.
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

-- Those of the deliveries that the token still holds, in order, with their events and endpoints.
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
