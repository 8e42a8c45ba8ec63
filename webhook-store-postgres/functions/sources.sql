-- A route's name is its source's, a dot and its own.
CREATE OR REPLACE FUNCTION {schema}.inbox_is_route_of_paused(of_source text)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF strpos(of_source, '.') = 0 THEN
        RETURN false;
    END IF;
    RETURN (SELECT paused FROM {schema}.inbox_sources WHERE name = split_part(of_source, '.', 1))
        IS TRUE;
END $$;

-- Finds a time before which the source has no pending event, and says how long that took. It looks only
-- from the `former` floor on, if there is one. See `src/inbox/floors.rs`.
--
-- Parked events count, since they keep their times when they return to the line. The margin is for
-- events that have their times and are not committed yet.
CREATE OR REPLACE FUNCTION {schema}.inbox_find_floor(
    of_source text, former bigint, OUT floor bigint, OUT micros_spent bigint
) {function_settings} AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    low timestamptz := coalesce({schema}.unix_time(former), '-infinity');
    high timestamptz := moment - interval '100 milliseconds';
BEGIN
    floor := 1000000 * extract(epoch FROM least(high, (
        SELECT min(first.due_at) FROM unnest(ARRAY[false, true]) is_replay, LATERAL (
            SELECT due_at FROM {schema}.inbox_queue
            WHERE source = of_source AND (attempts_before_replay <> 0) = is_replay AND NOT parked
                AND due_at BETWEEN low AND high
            ORDER BY due_at LIMIT 1) first), (
        SELECT due_at FROM {schema}.inbox_queue
        WHERE source = of_source AND parked AND payload_size >= 0 AND due_at BETWEEN low AND high
        ORDER BY due_at LIMIT 1)));
    micros_spent := 1000000 * extract(epoch FROM clock_timestamp() - moment);
END $$;

-- Lists the sources that have pending events and are not paused.
-- It jumps through the index from one line to the next, so neither a backlog nor an idle source
-- costs anything.
--
-- It jumps over the `busy` sources, which are sorted, and reads each of those from its floor on. It
-- looks only a second ahead there, because the ends of finished leases lie beyond.
CREATE OR REPLACE FUNCTION {schema}.inbox_list_sources(count_up_to bigint, busy text[], floors bigint[])
RETURNS TABLE (
    name text, due bigint, next_due timestamptz, allowed_at timestamptz, now timestamptz
) {function_settings} AS $$
#variable_conflict use_column
DECLARE
    moment timestamptz := clock_timestamp();
    horizon timestamptz := moment + interval '1 second';
BEGIN
    RETURN QUERY
    WITH RECURSIVE quiet (source, is_replay, due_at, next_busy) AS (
        SELECT low COLLATE "C", true, NULL::timestamptz, high COLLATE "C"
        FROM unnest(''::text || busy, busy || chr(127)) gap (low, high)
        UNION ALL
        SELECT following.*, next_busy FROM quiet, LATERAL (
            SELECT source, attempts_before_replay <> 0, due_at FROM {schema}.inbox_queue
            WHERE NOT parked AND (source, attempts_before_replay <> 0) > (quiet.source, is_replay)
                AND source < next_busy
            ORDER BY 1, 2, 3 LIMIT 1) following
    ), line AS (
        SELECT source, is_replay, due_at FROM quiet WHERE due_at IS NOT NULL
        UNION ALL
        SELECT known.source COLLATE "C", is_replay, coalesce((
            SELECT due_at FROM {schema}.inbox_queue
            WHERE source = known.source AND (attempts_before_replay <> 0) = is_replay AND NOT parked
                AND due_at BETWEEN {schema}.unix_time(floor) AND horizon
            ORDER BY due_at LIMIT 1), horizon)
        FROM unnest(busy, floors) known (source, floor), unnest(ARRAY[false, true]) is_replay
        OFFSET 0
    )
    SELECT line.source, least(sum(counted.due), count_up_to)::bigint, min(line.due_at),
        min(state.allowed_at), moment
    FROM line
    LEFT JOIN LATERAL (SELECT * FROM {schema}.inbox_sources WHERE name = line.source LIMIT 1) state
        ON true
    CROSS JOIN LATERAL (
        SELECT count(*) AS due FROM (
            SELECT FROM {schema}.inbox_queue
            WHERE line.due_at <= moment AND source = line.source AND NOT parked
                AND (attempts_before_replay <> 0) = is_replay
                AND due_at BETWEEN line.due_at AND moment
            ORDER BY due_at LIMIT count_up_to) first) counted
    WHERE state.paused IS NOT TRUE AND NOT {schema}.inbox_is_route_of_paused(line.source)
    GROUP BY 1 ORDER BY 1;
END $$;

-- Lists the sources that are paused or have pending or dead events, and counts those. It jumps
-- through two indexes from one source to the next. A source that has parked events also has one
-- that is not.
CREATE OR REPLACE FUNCTION {schema}.inbox_source_states(up_to bigint) RETURNS TABLE (
    name text, is_paused boolean, pending bigint, retrying bigint, dead bigint
) {function_settings} AS $$
#variable_conflict use_column
DECLARE
    moment timestamptz := clock_timestamp();
BEGIN
    RETURN QUERY WITH RECURSIVE with_pending (source) AS (
        SELECT '' COLLATE "C"
        UNION ALL
        SELECT following.source FROM with_pending, LATERAL (
            SELECT source FROM {schema}.inbox_queue
            WHERE NOT parked AND source > with_pending.source ORDER BY source LIMIT 1) following
    ), with_dead (source) AS (
        SELECT '' COLLATE "C"
        UNION ALL
        SELECT following.source FROM with_dead, LATERAL (
            SELECT source FROM {schema}.inbox_outcomes
            WHERE state = 'dead' AND source > with_dead.source ORDER BY source LIMIT 1) following
    ), paused AS MATERIALIZED (
        SELECT name AS source FROM {schema}.inbox_sources WHERE name > '' AND paused
    )
    SELECT known.source, known.source IN (SELECT source FROM paused),
        least(up_to, (
            SELECT count(*) FROM (
                SELECT FROM {schema}.inbox_queue
                WHERE source = known.source AND parked AND payload_size >= 0 LIMIT up_to) first) + (
            SELECT count(*) FROM (
                SELECT FROM {schema}.inbox_queue WHERE source = known.source AND NOT parked
                LIMIT up_to) first)),
        (SELECT count(*) FROM (
            SELECT FROM unnest(ARRAY[false, true]) is_replay, LATERAL (
                SELECT FROM {schema}.inbox_queue
                WHERE source = known.source AND (attempts_before_replay <> 0) = is_replay
                    AND NOT parked AND due_at > moment AND NOT running
                LIMIT up_to) line
            LIMIT up_to) first),
        (SELECT count(*) FROM (
            SELECT FROM {schema}.inbox_outcomes WHERE source = known.source AND state = 'dead'
            ORDER BY finished_at LIMIT up_to) first)
    FROM (TABLE with_pending UNION TABLE with_dead UNION TABLE paused) known
    WHERE known.source <> '' ORDER BY 1;
END $$;
