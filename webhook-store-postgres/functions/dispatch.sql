-- Leases from each endpoint's lane what its quota, its rate limit and its order allow, until
-- `max_bytes` is reached, and returns the sequences in order. Deliveries to a deleted endpoint end
-- as skipped instead, and so do those to a disabled one, except for test events.
CREATE OR REPLACE FUNCTION {schema}.outbox_take_due(
    lease_token bytea, endpoint_ids text[], quotas bigint[], max_bytes bigint, duration interval
) RETURNS bigint[] {function_settings} SET enable_sort = off AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    leased bigint[] := '{}';
    leased_rows tid[] := '{}';
    bytes_left bigint := greatest(max_bytes, 1);
    skips_left integer := 1000;
    served text[];
    spent timestamptz[];
    heads bigint[];
    lane record;
    candidates refcursor;
    in_order record;
    candidate record;
    allowed bigint;
    taken integer;
    pinned bigint;
    refused bigint[];
BEGIN
    FOR lane IN
        -- `is_enabled` is null for an endpoint that was deleted.
        SELECT q.*, l.*, e.* FROM unnest(endpoint_ids, quotas) q (id, most)
        CROSS JOIN LATERAL (
            SELECT spent_until, head FROM {schema}.outbox_lanes WHERE endpoint_id = q.id
            LIMIT 1 FOR UPDATE SKIP LOCKED) l
        LEFT JOIN LATERAL (
            SELECT disabled_at IS NULL AS is_enabled, rate_limit, ordered FROM {schema}.endpoints
            WHERE id = q.id LIMIT 1) e ON true
    LOOP
        allowed := greatest(0, least(
            lane.most, {schema}.rate_allowance(lane.rate_limit, lane.spent_until, moment)));
        IF lane.ordered THEN
            in_order := {schema}.outbox_next_in_order(lane.id, lane.head, moment);
            OPEN candidates FOR
            SELECT ctid, sequence, payload_size, is_test FROM {schema}.outbox_queue
            WHERE sequence = in_order.next AND due_at <= moment LIMIT allowed FOR UPDATE SKIP LOCKED;
        ELSE
            OPEN candidates FOR
            SELECT ctid, sequence, payload_size, is_test FROM {schema}.outbox_queue
            WHERE endpoint_id = lane.id AND step > 0 AND due_at <= moment
            ORDER BY due_at, sequence LIMIT allowed FOR UPDATE SKIP LOCKED;
        END IF;
        taken := 0;
        pinned := NULL;
        refused := NULL;
        WHILE bytes_left > 0 LOOP
            FETCH candidates INTO candidate;
            EXIT WHEN NOT FOUND;
            IF lane.is_enabled IS NOT NULL AND (lane.is_enabled OR candidate.is_test) THEN
                leased := leased || candidate.sequence;
                leased_rows := leased_rows || candidate.ctid;
                bytes_left := bytes_left - candidate.payload_size;
                taken := taken + 1;
                IF lane.ordered AND NOT candidate.is_test THEN
                    pinned := candidate.sequence;
                END IF;
            ELSE
                refused := refused || candidate.sequence;
            END IF;
        END LOOP;
        CLOSE candidates;

        IF refused IS NOT NULL THEN
            PERFORM {schema}.outbox_skip(refused);
            -- Automatic disabling skips only the first part of a large backlog, so this skips some
            -- more of it.
            PERFORM {schema}.outbox_skip_waiting(lane.id, skips_left);
            skips_left := 0;
        END IF;
        served := served || lane.id;
        spent := array_append(
            spent, {schema}.rate_spend(lane.rate_limit, lane.spent_until, moment, taken));
        heads := array_append(heads, pinned);
        EXIT WHEN bytes_left <= 0;
    END LOOP;

    UPDATE {schema}.outbox_queue SET running = true, token = lease_token, due_at = moment + duration
    WHERE ctid = ANY (leased_rows);
    PERFORM {schema}.outbox_review(served, true, spent, heads);
    RETURN leased;
END $$;

-- Leases due deliveries. A repeat of a request whose reply was lost gets the deliveries that its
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
        WHERE endpoint_id = ANY (endpoint_ids) AND running AND token = lease_token
            AND due_at > clock_timestamp();
    END IF;
    IF leased IS NULL THEN
        leased := {schema}.outbox_take_due(
            lease_token, endpoint_ids, quotas, max_bytes, {schema}.microseconds(duration));
    END IF;
    RETURN leased;
END $$;

-- Reads the leased deliveries that the token still holds, in the order given, with their events and
-- endpoints. It is apart from the lease so that no lock is held while payloads are sent.
CREATE OR REPLACE FUNCTION {schema}.outbox_read_leased(lease_token bytea, leased bigint[]) RETURNS TABLE (
    delivery bigint, step integer, event_id text, event_type text, content_type text,
    payload bytea,
    event_details text, hurried_by bigint, is_resend boolean, endpoint {schema}.endpoints
) {function_settings} AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT q.sequence, q.step, e.event_id, e.event_type, e.content_type, e.payload, e.details,
           q.hurried_by, q.resend_of IS NOT NULL,
        target.whole
    FROM unnest(leased) WITH ORDINALITY taken (sequence, place)
    CROSS JOIN LATERAL (
        SELECT * FROM {schema}.outbox_queue WHERE sequence = taken.sequence LIMIT 1) q
    CROSS JOIN LATERAL (SELECT * FROM {schema}.outbox_events WHERE sequence = q.event LIMIT 1) e
    CROSS JOIN LATERAL (
        SELECT one AS whole FROM {schema}.endpoints one WHERE id = q.endpoint_id LIMIT 1) target
    WHERE q.token = lease_token
    ORDER BY taken.place;
END $$;
