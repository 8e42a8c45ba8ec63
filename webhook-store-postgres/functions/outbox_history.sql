-- The newest deliveries that pass a filter.
CREATE OR REPLACE FUNCTION {schema}.outbox_find(
    below bigint, most bigint, of_tenant text, of_endpoint text, of_event text, in_state text
) RETURNS TABLE (
    sequence bigint, event bigint, published_at timestamptz, endpoint_id text, tenant text,
    state text, next_attempt_at timestamptz
) {search_settings} ROWS 25 AS $$
#variable_conflict use_column
DECLARE
    events_deliveries bigint[] := ARRAY(
        SELECT unnest(deliveries) FROM {schema}.outbox_events
        WHERE event_id = of_event AND (of_tenant IS NULL OR tenant = of_tenant));
BEGIN
    RETURN QUERY
    (SELECT sequence, event, published_at, endpoint_id, tenant, 'pending',
        CASE WHEN NOT running THEN due_at END
    FROM {schema}.outbox_queue
    WHERE sequence < below
        AND (of_tenant IS NULL OR tenant = of_tenant)
        AND (of_endpoint IS NULL OR endpoint_id = of_endpoint)
        AND (of_event IS NULL OR sequence = ANY (events_deliveries))
        AND (in_state IS NULL OR in_state = 'pending') AND resend_of IS NULL
    ORDER BY sequence DESC LIMIT most)
    UNION ALL
    (SELECT sequence, event, published_at, endpoint_id, tenant, state, NULL
    FROM {schema}.outbox_outcomes
    WHERE sequence < below
        AND (of_tenant IS NULL OR tenant = of_tenant)
        AND (of_endpoint IS NULL OR endpoint_id = of_endpoint)
        AND (of_event IS NULL OR sequence = ANY (events_deliveries))
        AND (in_state IS NULL OR in_state <> 'pending' AND state = in_state)
    ORDER BY sequence DESC LIMIT most)
    ORDER BY sequence DESC LIMIT most;
END $$;

-- The sequences of the newest published events that pass a filter.
CREATE OR REPLACE FUNCTION {schema}.outbox_find_events(
    below bigint, most bigint, of_tenant text, of_id text, of_type text, of_channel text,
    since timestamptz, until timestamptz, only_taken boolean
) RETURNS SETOF bigint {search_settings} ROWS 25 AS $$
DECLARE
    above bigint := 0;
BEGIN
    IF since IS NOT NULL THEN
        above := greatest(above, lower({schema}.sequences_around('outbox_events', 'published_at', since)));
    END IF;
    IF until IS NOT NULL THEN
        below := least(below, upper({schema}.sequences_around('outbox_events', 'published_at', until)));
    END IF;
    IF of_channel IS NULL THEN
        RETURN QUERY
        SELECT sequence FROM {schema}.outbox_events
        WHERE sequence > above AND sequence < below AND token IS NOT NULL
            AND (of_tenant IS NULL OR tenant = of_tenant) AND (of_id IS NULL OR event_id = of_id)
            AND (of_type IS NULL OR event_type COLLATE "C" = of_type)
            AND (since IS NULL OR published_at >= since) AND (until IS NULL OR published_at < until)
            AND (NOT only_taken OR deliveries <> '{}')
        ORDER BY sequence DESC LIMIT most;
    ELSE
        RETURN QUERY
        SELECT event FROM {schema}.outbox_channels c JOIN {schema}.outbox_events e ON sequence = event
        WHERE channel = of_channel AND event > above AND event < below
            AND (of_tenant IS NULL OR c.tenant = of_tenant) AND (of_id IS NULL OR event_id = of_id)
            AND (of_type IS NULL OR event_type COLLATE "C" = of_type)
            AND (since IS NULL OR published_at >= since) AND (until IS NULL OR published_at < until)
            AND (NOT only_taken OR deliveries <> '{}')
        ORDER BY event DESC LIMIT most;
    END IF;
END $$;

-- The newest attempts of an endpoint's newest deliveries. The last row has none, and tells how many
-- deliveries it has missed.
CREATE OR REPLACE FUNCTION {schema}.outbox_figures(
    endpoint text, most_missed bigint, most_deliveries bigint, most_attempts bigint
) RETURNS TABLE (
    began timestamptz, micros bigint, has_succeeded boolean, missed bigint
) {search_settings} AS $$
BEGIN
    RETURN QUERY
    SELECT started_at, duration_micros, (status BETWEEN 200 AND 299) IS TRUE, 0::bigint
    FROM {schema}.outbox_find(9223372036854775807, most_deliveries, NULL, endpoint, NULL, NULL) page,
         LATERAL (
             SELECT * FROM {schema}.outbox_attempts WHERE delivery = page.sequence
             ORDER BY id DESC LIMIT most_attempts) newest;
    SELECT count(*) INTO missed FROM (
        SELECT FROM {schema}.outbox_outcomes
        WHERE endpoint_id = endpoint AND state <> 'delivered' AND NOT is_test LIMIT most_missed) counted;
    RETURN NEXT;
END $$;

-- Replays one part of an enabled endpoint's deliveries: up to `most` with sequences above `after`.
-- Failed and skipped ones start again, and those that wait for a retry become due now. The caller
-- passes `resume_after` as the next `after`, until it is null.
CREATE OR REPLACE FUNCTION {schema}.outbox_replay_deliveries(
    endpoint text, since timestamptz, until timestamptz, after bigint, most integer,
    OUT changed bigint, OUT resume_after bigint
) {function_settings} SET enable_sort = off AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    chosen bigint[];
    restarted bigint;
BEGIN
    changed := 0;
    PERFORM FROM {schema}.endpoints WHERE id = endpoint AND disabled_at IS NULL FOR SHARE;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    -- The endpoint is written as a range and not as an equality, so that only the index on endpoint
    -- and sequence gives this order. Otherwise the planner could walk the primary key through every
    -- endpoint's deliveries. `endpoint_id <> ''` is always true, but the queue's index is partial
    -- and needs it.
    chosen := ARRAY(
        (SELECT sequence FROM {schema}.outbox_outcomes
         WHERE (endpoint_id, sequence) > (endpoint, after) AND endpoint_id <= endpoint
            AND state <> 'delivered' AND NOT is_test AND published_at >= since AND published_at < until
         ORDER BY endpoint_id, sequence LIMIT most)
        UNION ALL
        (SELECT sequence FROM {schema}.outbox_queue
         WHERE (endpoint_id, sequence) > (endpoint, after) AND endpoint_id <= endpoint
            AND endpoint_id <> '' AND NOT (running OR is_test) AND due_at > moment
            AND published_at >= since AND published_at < until
         ORDER BY endpoint_id, sequence LIMIT most)
        ORDER BY sequence LIMIT most);
    resume_after := chosen[most];

    -- A replay that began after this one may have restarted some of them since, with a due time
    -- after `moment`. The present time keeps those from being counted again. An empty token is
    -- nobody's, and still shows an ordered lane that this is not a fresh start.
    UPDATE {schema}.outbox_queue SET due_at = moment, token = '',
        hurried_by = coalesce(hurried_by, extract(epoch FROM due_at - moment) * 1000000)
    WHERE sequence = ANY (ARRAY(
        SELECT sequence FROM {schema}.outbox_queue
        WHERE sequence = ANY (chosen) AND NOT running AND due_at > clock_timestamp()
        FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS changed = ROW_COUNT;

    WITH finished AS (
        DELETE FROM {schema}.outbox_outcomes WHERE sequence = ANY (ARRAY(
            SELECT o.sequence FROM unnest(chosen) wanted, LATERAL (
                SELECT sequence, state FROM {schema}.outbox_outcomes WHERE sequence = wanted
                LIMIT 1 FOR UPDATE) o
            WHERE o.state <> 'delivered'))
        RETURNING *
    )
    INSERT INTO {schema}.outbox_queue (
        sequence, event, published_at, due_at, payload_size, is_test, endpoint_id, tenant,
        replayed_at)
    SELECT f.sequence, event, f.published_at, moment,
        (SELECT octet_length(payload) FROM {schema}.outbox_events WHERE sequence = f.event),
        is_test, endpoint_id, f.tenant, moment
    FROM finished f;
    GET DIAGNOSTICS restarted = ROW_COUNT;
    changed := changed + restarted;
    INSERT INTO {schema}.outbox_wakes (turn, endpoint_id)
    SELECT hashtext(tenant), id FROM {schema}.endpoints WHERE id = endpoint;
END $$;
