-- Lists the sources that have pending events and are not paused.
-- It jumps through the index from one line to the next, so neither a backlog nor an idle source
-- costs anything.
CREATE OR REPLACE FUNCTION {schema}.inbox_list_sources(count_up_to bigint) RETURNS TABLE (
    name text, due bigint, next_due timestamptz, allowed_at timestamptz, now timestamptz
) {function_settings} AS $$
#variable_conflict use_column
DECLARE
    moment timestamptz := clock_timestamp();
BEGIN
    RETURN QUERY
    WITH RECURSIVE line (source, is_replay, due_at) AS (
        SELECT '' COLLATE "C", true, moment
        UNION ALL
        SELECT following.* FROM line, LATERAL (
            SELECT source, attempts_before_replay <> 0, due_at FROM {schema}.inbox_queue
            WHERE NOT parked AND (source, attempts_before_replay <> 0) > (line.source, is_replay)
            ORDER BY 1, 2, 3 LIMIT 1) following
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
    WHERE line.source <> '' AND state.paused IS NOT TRUE
    GROUP BY 1 ORDER BY 1;
END $$;
