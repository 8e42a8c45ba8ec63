-- Pruning skips locked rows, so several processes can prune at once without waiting for each other
-- or for other work. Each function returns how many records it removed.

CREATE OR REPLACE FUNCTION {schema}.prune_payloads(of_source text, age bigint, most bigint)
RETURNS bigint {function_settings} AS $$
DECLARE
    cutoff timestamptz := clock_timestamp() - {schema}.microseconds(age);
    expired bigint[] := ARRAY(
        SELECT sequence FROM {schema}.inbox_outcomes
        WHERE source = of_source AND has_spare_payload AND finished_at <= cutoff
            AND state <> 'dead'
        ORDER BY finished_at LIMIT most FOR UPDATE SKIP LOCKED);
BEGIN
    UPDATE {schema}.inbox_outcomes SET has_spare_payload = false WHERE sequence = ANY (expired);
    UPDATE {schema}.inbox_events SET payload = NULL, query = NULL WHERE sequence = ANY (expired);
    RETURN cardinality(expired);
END $$;

-- Removes finished events, whose rows in `inbox_outcomes` the caller has locked. With `keeps_keys`,
-- each key becomes a done claim that lasts 100 years, so that a later copy of the event is still a
-- duplicate.
CREATE OR REPLACE FUNCTION {schema}.inbox_remove(sequences bigint[], keeps_keys boolean)
RETURNS bigint {function_settings} AS $$
BEGIN
    DELETE FROM {schema}.inbox_outcomes WHERE sequence = ANY (sequences);
    DELETE FROM {schema}.inbox_failures WHERE sequence = ANY (sequences);
    WITH removed AS (
        DELETE FROM {schema}.inbox_events WHERE sequence = ANY (sequences) RETURNING key
    )
    INSERT INTO {schema}.dedup_keys (key, done, expires_at)
    SELECT key, true, clock_timestamp() + interval '36500 days' FROM removed WHERE keeps_keys
    ORDER BY key
    ON CONFLICT (key) DO UPDATE SET token = NULL, done = true, expires_at = excluded.expires_at;
    RETURN cardinality(sequences);
END $$;

CREATE OR REPLACE FUNCTION {schema}.prune_events(
    of_source text, age bigint, most bigint, keeps_keys boolean
) RETURNS bigint {function_settings} AS $$
DECLARE
    cutoff timestamptz := clock_timestamp() - {schema}.microseconds(age);
    expired bigint[] := ARRAY(
        SELECT old.sequence FROM unnest(ARRAY[false, true]) with_payload, LATERAL (
            SELECT sequence FROM {schema}.inbox_outcomes
            WHERE source = of_source AND has_spare_payload = with_payload AND finished_at <= cutoff
                AND state <> 'dead'
            ORDER BY finished_at LIMIT most FOR UPDATE SKIP LOCKED) old
        LIMIT most);
BEGIN
    RETURN {schema}.inbox_remove(expired, keeps_keys);
END $$;

CREATE OR REPLACE FUNCTION {schema}.prune_dead(
    of_source text, age bigint, most bigint, keeps_keys boolean
) RETURNS bigint {function_settings} SET enable_sort = off AS $$
DECLARE
    cutoff timestamptz := clock_timestamp() - {schema}.microseconds(age);
    expired bigint[] := ARRAY(
        SELECT sequence FROM {schema}.inbox_outcomes
        WHERE source = of_source AND state = 'dead' AND finished_at <= cutoff
        ORDER BY finished_at LIMIT most FOR UPDATE SKIP LOCKED);
BEGIN
    RETURN {schema}.inbox_remove(expired, keeps_keys);
END $$;

CREATE OR REPLACE FUNCTION {schema}.prune_claims(most bigint) RETURNS bigint {function_settings} AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    expired bytea[] := ARRAY(
        SELECT key FROM {schema}.dedup_keys WHERE expires_at <= moment
        ORDER BY expires_at LIMIT most FOR UPDATE SKIP LOCKED);
BEGIN
    DELETE FROM {schema}.dedup_keys WHERE key = ANY (expired);
    RETURN cardinality(expired);
END $$;

CREATE OR REPLACE FUNCTION {schema}.prune_records(most bigint)
RETURNS bigint {function_settings} AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    expired text[] := ARRAY(
        SELECT name FROM {schema}.records WHERE expires_at <= moment
        ORDER BY expires_at LIMIT most FOR UPDATE SKIP LOCKED);
BEGIN
    DELETE FROM {schema}.records WHERE name = ANY (expired);
    RETURN cardinality(expired);
END $$;

CREATE OR REPLACE FUNCTION {schema}.prune_tallies(age bigint, most bigint)
RETURNS bigint {function_settings} AS $$
DECLARE
    cutoff timestamptz := clock_timestamp() - {schema}.microseconds(age);
    expired tid[] := ARRAY(
        SELECT ctid FROM {schema}.activity WHERE start <= cutoff
        ORDER BY start LIMIT most FOR UPDATE SKIP LOCKED);
BEGIN
    DELETE FROM {schema}.activity WHERE ctid = ANY (expired);
    RETURN cardinality(expired);
END $$;

-- Removes published events whose deliveries have all been finished for at least `age`.
--
-- An event with deliveries has no finishing time of its own, so it is found through their old
-- outcomes. If the event must stay because another of its deliveries is pending or recent, the old
-- outcomes are flagged `is_outlived`, so that later calls do not read them again. The event is
-- found once more when that other delivery's outcome is old.
--
-- It looks at each event once, and stops after about 2,000 deliveries. It returns null if it removed
-- nothing but flagged some, and the caller then calls it again.
CREATE OR REPLACE FUNCTION {schema}.prune_published(age bigint, most bigint)
RETURNS bigint {function_settings} SET enable_sort = off AS $$
DECLARE
    cutoff timestamptz := clock_timestamp() - {schema}.microseconds(age);
    expired bigint[] := ARRAY(
        SELECT sequence FROM {schema}.outbox_events WHERE finished_at <= cutoff
        ORDER BY finished_at LIMIT most FOR UPDATE SKIP LOCKED);
    rows_left integer := 2000;
    has_flagged boolean := false;
    -- It starts with the events that a queued resend still needs.
    seen bigint[] := ARRAY(
        SELECT DISTINCT event FROM {schema}.outbox_queue WHERE is_test AND resend_of IS NOT NULL);
    candidate bigint;
    siblings bigint[];
    old bigint[];
    gone bigint[] := '{}';
BEGIN
    FOR candidate IN
        SELECT event FROM {schema}.outbox_outcomes WHERE NOT is_outlived AND finished_at <= cutoff
        ORDER BY finished_at
    LOOP
        EXIT WHEN cardinality(expired) >= most OR rows_left <= 0;
        CONTINUE WHEN candidate = ANY (seen);
        seen := seen || candidate;
        SELECT deliveries INTO siblings FROM {schema}.outbox_events WHERE sequence = candidate
        FOR UPDATE SKIP LOCKED;
        CONTINUE WHEN siblings IS NULL OR siblings = '{}';
        rows_left := rows_left - cardinality(siblings);

        old := ARRAY(
            SELECT sequence FROM {schema}.outbox_outcomes
            WHERE sequence = ANY (siblings) AND finished_at <= cutoff FOR UPDATE SKIP LOCKED);
        IF cardinality(old) = cardinality(siblings) THEN
            expired := expired || candidate;
            gone := gone || old;
        ELSIF EXISTS (
            SELECT FROM unnest(siblings) sibling WHERE (
                SELECT finished_at > cutoff AND NOT is_outlived FROM {schema}.outbox_outcomes
                WHERE sequence = sibling) IS NOT FALSE)
        THEN
            UPDATE {schema}.outbox_outcomes SET is_outlived = true
            WHERE sequence = ANY (old) AND is_outlived IS DISTINCT FROM true;
            has_flagged := has_flagged OR FOUND;
        END IF;
    END LOOP;

    DELETE FROM {schema}.outbox_outcomes WHERE sequence = ANY (gone);
    DELETE FROM {schema}.outbox_attempts WHERE delivery = ANY (gone);
    DELETE FROM {schema}.outbox_channels WHERE event = ANY (expired);
    DELETE FROM {schema}.outbox_events WHERE sequence = ANY (expired);
    RETURN CASE WHEN expired <> '{}' OR NOT has_flagged THEN cardinality(expired) END;
END $$;
