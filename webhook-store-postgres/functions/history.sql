-- Two sequences between which the events of a table that came at `moment` lie, with earlier ones
-- below the second and later ones above the first.
--
-- Sequences rise with the time of arrival, so a binary search over them does the work of an index
-- on that time, which every insert would have to update. They rise only roughly, since batches
-- overlap and the clock can be corrected, so the result is widened by a margin.
CREATE OR REPLACE FUNCTION {schema}.sequences_around(events text, time_column text, moment timestamptz)
RETURNS int8range {search_settings} AS $$
DECLARE
    margin CONSTANT bigint := 20000;
    low bigint := 0;
    high bigint;
    middle bigint;
    is_earlier boolean;
BEGIN
    EXECUTE format('SELECT max(sequence) FROM {schema}.%I', events) INTO high;
    WHILE high - low > 100 LOOP
        middle := (low + high) / 2;
        EXECUTE format(
            'SELECT %I < $1 FROM {schema}.%I WHERE sequence >= $2 ORDER BY sequence LIMIT 1',
            time_column, events) INTO is_earlier USING moment, middle;
        IF is_earlier THEN
            low := middle;
        ELSE
            high := middle;
        END IF;
    END LOOP;
    RETURN int8range(low - margin, high + margin);
END $$;

-- Whether an event can be replayed or retried, and has not run since `moment`.
CREATE OR REPLACE FUNCTION {schema}.inbox_was_settled_by(event bigint, moment timestamptz)
RETURNS boolean {function_settings} COST 1000 AS $$
BEGIN
    RETURN coalesce(
        (SELECT finished_at <= moment AND (state = 'dead' OR has_spare_payload)
         FROM {schema}.inbox_outcomes WHERE sequence = event),
        (SELECT NOT running AND due_at > clock_timestamp() AND NOT EXISTS (
            SELECT FROM {schema}.inbox_failures WHERE sequence = event AND failed_at > moment)
         FROM {schema}.inbox_queue WHERE sequence = event),
        false);
END $$;

-- The sequences of the events that pass a filter, between two bounds. By default the planner
-- expects 1,000, and then spends longer on compiling a list's query than on running it.
CREATE OR REPLACE FUNCTION {schema}.inbox_find(
    of_tenant text, of_key bytea, of_source text, of_id bytea, of_type bytea, in_state text,
    since timestamptz, until timestamptz, settled_by timestamptz,
    above bigint, below bigint, most bigint, oldest_first boolean
) RETURNS SETOF bigint {search_settings} ROWS 25 AS $$
BEGIN
    IF of_key IS NOT NULL OR of_id IS NOT NULL THEN
        -- A key or an event id matches so few rows that its index is always the best, so `OFFSET 0`
        -- makes the planner use it before the other conditions. The index of ids is sorted within
        -- blocks of 65,536 sequences, so each block is searched.
        RETURN QUERY
        SELECT sequence FROM (
            SELECT * FROM {schema}.inbox_events WHERE key = of_key
            UNION ALL
            SELECT in_block.* FROM generate_series(
                (SELECT min(sequence) FROM {schema}.inbox_events) / 65536,
                (SELECT max(sequence) FROM {schema}.inbox_events) / 65536) block,
            LATERAL (
                SELECT * FROM {schema}.inbox_events
                WHERE sequence / 65536 = block AND substr(event_id, 1, 128) = substr(of_id, 1, 128)
                OFFSET 0) in_block
            WHERE of_key IS NULL
            OFFSET 0) e
        WHERE sequence > above AND sequence < below AND NOT erased
            AND (of_tenant IS NULL OR tenant = of_tenant)
            AND (of_source IS NULL OR source = of_source)
            AND (of_id IS NULL OR event_id = of_id)
            AND (of_type IS NULL OR event_type = of_type)
            AND (since IS NULL OR received_at >= since) AND (until IS NULL OR received_at < until)
            AND (settled_by IS NULL OR {schema}.inbox_was_settled_by(sequence, settled_by))
            AND (in_state IS NULL OR in_state = coalesce(
                (SELECT state FROM {schema}.inbox_outcomes WHERE sequence = e.sequence), 'pending'))
        ORDER BY CASE WHEN oldest_first THEN sequence END, sequence DESC LIMIT most;
        RETURN;
    END IF;

    IF since IS NOT NULL THEN
        above := greatest(above, lower({schema}.sequences_around('inbox_events', 'received_at', since)));
    END IF;
    IF until IS NOT NULL THEN
        below := least(below, upper({schema}.sequences_around('inbox_events', 'received_at', until)));
    END IF;
    RETURN QUERY
    SELECT e.sequence FROM {schema}.inbox_events e
    LEFT JOIN {schema}.inbox_queue q ON q.sequence = e.sequence
    LEFT JOIN {schema}.inbox_outcomes o ON o.sequence = e.sequence
    WHERE e.sequence > above AND e.sequence < below AND NOT e.erased
        AND (of_tenant IS NULL OR e.tenant = of_tenant)
        AND (of_source IS NULL OR e.source = of_source)
        -- Short and long types have a partial index each. Comparing the lengths changes no result,
        -- but tells the planner which of the two applies.
        AND (of_type IS NULL OR e.event_type = of_type
            AND (octet_length(e.event_type) <= 255) = (octet_length(of_type) <= 255))
        AND (since IS NULL OR e.received_at >= since) AND (until IS NULL OR e.received_at < until)
        -- The first two cases spare a call for each finished event, and each of a due backlog.
        AND (settled_by IS NULL OR CASE
            WHEN o.sequence IS NOT NULL
                THEN o.finished_at <= settled_by AND (o.state = 'dead' OR o.has_spare_payload)
            WHEN q.due_at <= now() THEN false
            ELSE {schema}.inbox_was_settled_by(q.sequence, settled_by)
        END)
        AND CASE
            WHEN in_state IS NULL THEN true
            WHEN in_state = 'pending' THEN q.sequence > above AND q.sequence < below
                AND (of_source IS NULL OR q.source = of_source)
            ELSE o.state = in_state AND o.sequence > above AND o.sequence < below
                AND (of_source IS NULL OR o.source = of_source)
        END
    ORDER BY CASE WHEN oldest_first THEN e.sequence END, e.sequence DESC LIMIT most;
END $$;

-- The three functions below change those of the events that are in this state, and were settled by
-- this time if one is given. The events were found in another transaction, so both are checked again.

-- Puts them back in the queue, if they still have their payloads.
CREATE OR REPLACE FUNCTION {schema}.inbox_replay(sequences bigint[], in_state text, settled_by timestamptz)
RETURNS bigint {function_settings} AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    replayed bigint;
BEGIN
    -- Pruning and erasing lock a finished event's outcome before they remove its payload. Taking
    -- the same lock keeps the payload from going while the event is put back.
    sequences := ARRAY(
        SELECT sequence FROM {schema}.inbox_outcomes WHERE sequence = ANY (sequences)
        ORDER BY sequence FOR UPDATE);
    WITH finished AS (
        DELETE FROM {schema}.inbox_outcomes
        WHERE sequence = ANY (sequences)
            AND CASE state WHEN in_state THEN state = 'dead' OR has_spare_payload END
            AND (finished_at > settled_by) IS NOT TRUE
        RETURNING sequence, attempts, token
    )
    INSERT INTO {schema}.inbox_queue (
        sequence, due_at, payload_size, attempts, attempts_before_replay, source, object, token,
        replayed_from, replayed_at)
    -- `attempts_before_replay` is what puts an event in the line of replays, so it is -1 for none.
    SELECT f.sequence, moment, e.payload_size, f.attempts, coalesce(nullif(f.attempts, 0), -1),
        e.source, e.object, f.token, in_state, moment
    FROM finished f, LATERAL (
        SELECT octet_length(payload) AS payload_size, source, object FROM {schema}.inbox_events
        WHERE sequence = f.sequence LIMIT 1) e;
    GET DIAGNOSTICS replayed = ROW_COUNT;
    RETURN replayed;
END $$;

-- Dismisses them, if the state is `dead`.
CREATE OR REPLACE FUNCTION {schema}.inbox_dismiss(sequences bigint[], in_state text, settled_by timestamptz)
RETURNS bigint {function_settings} AS $$
DECLARE
    dead bigint[] := ARRAY(
        SELECT sequence FROM {schema}.inbox_outcomes
        WHERE sequence = ANY (sequences) AND CASE state WHEN in_state THEN state = 'dead' END
            AND (finished_at > settled_by) IS NOT TRUE
        ORDER BY sequence FOR UPDATE);
BEGIN
    UPDATE {schema}.inbox_outcomes
    SET state = 'dismissed', has_spare_payload = true, finished_at = clock_timestamp()
    WHERE sequence = ANY (dead);
    RETURN cardinality(dead);
END $$;

-- Makes them due now, if the state is `pending` and they wait for a retry.
CREATE OR REPLACE FUNCTION {schema}.inbox_retry(sequences bigint[], in_state text, settled_by timestamptz)
RETURNS bigint {function_settings} AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    waiting bigint[] := ARRAY(
        SELECT sequence FROM {schema}.inbox_queue
        WHERE sequence = ANY (sequences) AND in_state = 'pending'
            AND CASE WHEN NOT running THEN due_at END > clock_timestamp()
            AND {schema}.inbox_was_settled_by(sequence, coalesce(settled_by, moment))
        FOR UPDATE SKIP LOCKED);
BEGIN
    UPDATE {schema}.inbox_queue
    SET due_at = moment,
        extra_attempts = least(extra_attempts + 1, attempts - greatest(attempts_before_replay, 0))
    WHERE sequence = ANY (waiting);
    RETURN cardinality(waiting);
END $$;
