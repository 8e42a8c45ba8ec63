-- Locks on the sending side are taken in this order: endpoints by id, events, the queue's rows by
-- sequence, outcomes by sequence. Whatever cannot keep to it skips the rows that are locked.

CREATE OR REPLACE FUNCTION {schema}.endpoint_create(
    new_id text, of_tenant text, new_url text, new_types text[], new_credentials bytea,
    new_revision bytea, new_details text, new_rate_limit integer, new_ordered boolean,
    new_channels text[], new_uid text, new_wildcards text[],
    max_per_tenant bigint
) RETURNS SETOF {schema}.endpoints {function_settings} AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('{schema}.endpoints ' || of_tenant, 0));
    INSERT INTO {schema}.endpoints (
        id, tenant, shown_url, event_types, credentials, revision, details, rate_limit, ordered,
        channels, uid, wildcards,
        created_at)
    SELECT new_id, of_tenant, new_url, new_types, new_credentials, new_revision, new_details,
        new_rate_limit, new_ordered, new_channels, new_uid, new_wildcards, clock_timestamp()
    WHERE (SELECT count(*) FROM {schema}.endpoints WHERE tenant = of_tenant) < max_per_tenant
    ON CONFLICT (id) DO NOTHING;
    RETURN QUERY SELECT * FROM {schema}.endpoints WHERE id = new_id AND tenant = of_tenant;
END $$;

-- Moves deliveries that the caller has locked from the queue to the outcomes, as skipped.
CREATE OR REPLACE FUNCTION {schema}.outbox_skip(sequences bigint[]) RETURNS void {function_settings} AS $$
DECLARE
    moment timestamptz := clock_timestamp();
BEGIN
    WITH skipped AS (
        DELETE FROM {schema}.outbox_queue WHERE sequence = ANY (sequences) RETURNING *
    )
    INSERT INTO {schema}.outbox_outcomes (
        sequence, event, published_at, finished_at, is_test, state, endpoint_id, tenant)
    SELECT sequence, event, published_at, moment, is_test, 'skipped', endpoint_id, tenant
    FROM skipped
    WHERE resend_of IS NULL;
END $$;

-- Skips some of the waiting deliveries that the endpoint no longer admits, and answers whether
-- there may be more. One that is locked is due or about to run, so a lease or its settlement sees
-- to it.
CREATE OR REPLACE FUNCTION {schema}.outbox_skip_waiting(endpoint text, most integer)
RETURNS boolean {function_settings} AS $$
DECLARE
    waiting bigint[] := ARRAY(
        SELECT sequence FROM {schema}.outbox_queue
        WHERE endpoint_id = endpoint AND endpoint_id <> '' AND NOT running
            AND NOT EXISTS (
                SELECT FROM {schema}.endpoints WHERE id = endpoint AND disabled_at IS NULL)
            AND NOT (is_test AND EXISTS (SELECT FROM {schema}.endpoints WHERE id = endpoint))
        LIMIT most FOR UPDATE SKIP LOCKED);
BEGIN
    PERFORM {schema}.outbox_skip(waiting);
    RETURN cardinality(waiting) = most;
END $$;
