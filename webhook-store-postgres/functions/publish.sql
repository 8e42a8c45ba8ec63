-- Wakes the dispatchers of other processes when this transaction commits. See `src/listener.rs`.
--
-- Commits that notify wait for each other, across the whole server. So a transaction notifies only if
-- no other that published in the same second is still open. The key changes each second so that a
-- long transaction does not silence the rest.
--
-- A hint must not make a commit fail, which it would in a transaction that is prepared for a two-phase
-- commit, or if a stuck listener had let the server's queue of notifications fill up.
CREATE OR REPLACE FUNCTION {schema}.outbox_announce() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('max_prepared_transactions') = '0' AND pg_notification_queue_usage() < 0.5
        AND pg_try_advisory_xact_lock(
            hashtextextended('{schema} announce', extract(epoch FROM clock_timestamp())::bigint))
    THEN
        PERFORM pg_notify('webhook_kit_published', '{schema}');
    END IF;
END $$;

-- Takes events with distinct keys, in the order of publication. Returns nothing if all were new,
-- and otherwise who stored each key, and with what type. If a key is taken by another type, it
-- takes back what it stored. Raising an error instead would abort the caller's transaction.
--
-- Each event's channels come as one text, with commas between them.
--
-- It repeats `Publication::first_state` to save a round trip. The conformance case
-- `deliveries_start_as_the_core_says` holds the two together.
--
-- It may run in a long transaction of the application's, so it only reads the endpoints. If one
-- is disabled or deleted before the commit, a lease skips its delivery.
CREATE OR REPLACE FUNCTION {schema}.outbox_publish_events(
    keys bytea[], tokens bytea[], tenants text[], event_ids text[], types text[], tests boolean[],
    only_endpoints text[], content_types text[], payloads bytea[], documents text[],
    channel_lists text[],
    is_own_commit boolean, should_announce boolean
) RETURNS TABLE (stored_key bytea, stored_by bytea, stored_type text) {function_settings} AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    flush text := CASE WHEN is_own_commit THEN {schema}.require_flush() END;
    stored bigint[];
    withdrawn bigint[];
BEGIN
    -- The store's own commit is a batch of strangers' events. If an open transaction has one of the
    -- keys, it gives up soon, and is tried again in parts.
    IF is_own_commit THEN
        SET LOCAL lock_timeout = '25ms';
    END IF;
    WITH planned AS MATERIALIZED (
        SELECT p.*, target.*, nextval('{schema}.outbox_events_sequence_seq') AS event, ARRAY(
            SELECT nextval('{schema}.outbox_queue_sequence_seq') FROM unnest(target.endpoint_ids)
        ) AS deliveries
        FROM unnest(keys, tokens, tenants, event_ids, types, tests, only_endpoints, content_types)
            WITH ORDINALITY p (
                key, token, tenant, event_id, event_type, is_test, only_to, content_type, place),
        LATERAL (
            SELECT array_agg(id) AS endpoint_ids, array_agg(disabled_at IS NULL) AS enabled
            FROM (
                SELECT id, disabled_at FROM {schema}.endpoints
                WHERE tenant = p.tenant AND coalesce(
                    id = p.only_to,
                    (event_types = '{}' OR p.event_type = ANY (event_types)
                        OR p.event_type LIKE ANY (wildcards))
                    AND (channels = '{}' OR channels && string_to_array(channel_lists[place], ',')))
                -- Not by the column itself, or the planner might walk all endpoints in order.
                ORDER BY id || '') subscribed
        ) target
    ), new_event AS (
        -- By key, so that two batches cannot deadlock.
        INSERT INTO {schema}.outbox_events (
            sequence, published_at, finished_at, key, token, tenant, event_id, event_type,
            content_type, deliveries, payload, details)
        SELECT event, moment, CASE WHEN endpoint_ids IS NULL THEN moment END, key, token, tenant,
            event_id, event_type, content_type, deliveries, payloads[place], documents[place]
        FROM (SELECT * FROM planned ORDER BY key OFFSET 0) sorted
        ON CONFLICT (key) DO NOTHING
        RETURNING sequence
    ), delivery AS MATERIALIZED (
        SELECT unnest(deliveries) AS sequence, unnest(endpoint_ids) AS endpoint_id,
            unnest(enabled) AS is_enabled, event, tenant, is_test,
            octet_length(payloads[place]) AS payload_size
        -- `IS TRUE` makes it a hashed lookup instead of a join.
        FROM planned WHERE (event IN (SELECT sequence FROM new_event)) IS TRUE
    ), queued AS (
        INSERT INTO {schema}.outbox_queue (
            sequence, event, published_at, due_at, payload_size, is_test, endpoint_id, tenant)
        SELECT sequence, event, moment, moment, payload_size, is_test, endpoint_id, tenant
        FROM delivery WHERE is_enabled OR is_test
    ), woken AS (
        INSERT INTO {schema}.outbox_wakes (turn, endpoint_id)
        SELECT DISTINCT hashtext(tenant), endpoint_id FROM delivery WHERE is_enabled OR is_test
    ), skipped AS (
        INSERT INTO {schema}.outbox_outcomes (
            sequence, event, published_at, finished_at, is_test, state, endpoint_id, tenant)
        SELECT sequence, event, moment, moment, is_test, 'skipped', endpoint_id, tenant
        FROM delivery WHERE NOT (is_enabled OR is_test)
    )
    SELECT ARRAY(SELECT sequence FROM new_event) INTO stored;

    IF array_to_string(channel_lists, '') <> '' THEN
        INSERT INTO {schema}.outbox_channels (event, channel, tenant)
        SELECT e.sequence, unnest(string_to_array(list, ',')), tenant
        FROM unnest(keys, tenants, channel_lists) p (key, tenant, list),
             LATERAL (SELECT sequence FROM {schema}.outbox_events WHERE key = p.key LIMIT 1) e
        WHERE (e.sequence = ANY (stored)) IS TRUE;
    END IF;

    IF should_announce AND current_setting('webhook_kit.has_published', true) IS DISTINCT FROM 'yes' THEN
        PERFORM {schema}.outbox_announce();
    END IF;
    -- It lasts as long as the transaction, whose end then wakes the dispatchers.
    PERFORM set_config('webhook_kit.has_published', 'yes', true);
    IF cardinality(stored) = cardinality(keys) THEN
        RETURN;
    END IF;
    PERFORM {schema}.await_standby();
    RETURN QUERY SELECT key, token, event_type FROM {schema}.outbox_events WHERE key = ANY (keys);
    IF EXISTS (
        SELECT FROM unnest(keys, types) p (key, event_type)
        WHERE p.event_type <> (SELECT event_type FROM {schema}.outbox_events WHERE key = p.key))
    THEN
        withdrawn := ARRAY(
            SELECT unnest(deliveries) FROM {schema}.outbox_events WHERE sequence = ANY (stored));
        DELETE FROM {schema}.outbox_queue WHERE sequence = ANY (withdrawn);
        DELETE FROM {schema}.outbox_outcomes WHERE sequence = ANY (withdrawn);
        DELETE FROM {schema}.outbox_channels WHERE event = ANY (stored);
        DELETE FROM {schema}.outbox_events WHERE sequence = ANY (stored);
    END IF;
END $$;
