-- Queues one more attempt at an endpoint's delivery of an event, and returns whether there is such
-- a delivery. The lock on the event keeps pruning, erasure and other resends away meanwhile.
CREATE OR REPLACE FUNCTION {schema}.outbox_resend(endpoint text, of_event text)
RETURNS boolean {function_settings} AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    flush text := {schema}.require_flush();
    sent record;
    original bigint;
BEGIN
    SELECT sequence, tenant, deliveries, octet_length(payload) AS size INTO sent
    FROM {schema}.outbox_events
    WHERE key = (
        SELECT {schema}.key_digest('published', tenant, of_event) FROM {schema}.endpoints
        WHERE id = endpoint)
    FOR UPDATE;
    SELECT delivery INTO original FROM unnest(sent.deliveries) delivery
    WHERE endpoint = coalesce(
        (SELECT endpoint_id FROM {schema}.outbox_outcomes WHERE sequence = delivery),
        (SELECT endpoint_id FROM {schema}.outbox_queue WHERE sequence = delivery));
    IF NOT FOUND THEN
        RETURN false;
    END IF;

    -- A pruning that has begun knows nothing of this resend, but does look at the age.
    UPDATE {schema}.outbox_outcomes SET finished_at = moment, is_outlived = false
    WHERE sequence = original;
    INSERT INTO {schema}.outbox_queue (
        event, published_at, due_at, payload_size, is_test, endpoint_id, tenant, resend_of)
    SELECT sent.sequence, moment, moment, sent.size, true, endpoint, sent.tenant, original
    WHERE 10 > (
        SELECT count(*) FROM {schema}.outbox_queue
        WHERE endpoint_id = endpoint AND is_test AND resend_of = original);
    INSERT INTO {schema}.outbox_wakes (turn, endpoint_id) VALUES (hashtext(sent.tenant), endpoint);
    RETURN true;
END $$;

-- Ends the deliveries whose resends have succeeded, but for those that are running.
CREATE OR REPLACE FUNCTION {schema}.outbox_mark_delivered(sequences bigint[])
RETURNS void {function_settings} AS $$
DECLARE
    moment timestamptz := clock_timestamp();
BEGIN
    -- A replay can move one from the outcomes to the queue between the two statements.
    FOR pass IN 1..2 LOOP
        WITH waiting AS (
            DELETE FROM {schema}.outbox_queue WHERE sequence = ANY (ARRAY(
                SELECT sequence FROM {schema}.outbox_queue
                WHERE sequence = ANY (sequences) AND running IS NOT TRUE ORDER BY sequence FOR UPDATE))
            RETURNING *
        )
        INSERT INTO {schema}.outbox_outcomes (
            sequence, event, published_at, finished_at, is_test, state, endpoint_id, tenant, token)
        SELECT sequence, event, published_at, moment, is_test, 'delivered', endpoint_id, tenant, token
        FROM waiting;
        UPDATE {schema}.outbox_outcomes
        SET state = 'delivered', finished_at = moment, is_outlived = false
        WHERE sequence = ANY (sequences) AND (state = 'delivered') IS NOT TRUE;
    END LOOP;
END $$;
