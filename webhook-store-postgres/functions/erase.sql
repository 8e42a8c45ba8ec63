-- Erases those of the events that it can lock, and returns their sequences.
--
-- Settling locks an event and then its object, while unparking locks an object and then an event,
-- so waiting for both could deadlock in either order. This waits only for the objects. It skips an
-- event that is locked, and the caller tries that one again.
CREATE OR REPLACE FUNCTION {schema}.erase_received(sequences bigint[], with_marks boolean)
RETURNS bigint[] {function_settings} AS $$
DECLARE
    objects bytea[] := ARRAY(
        SELECT object FROM {schema}.inbox_objects
        WHERE object = ANY (ARRAY(
            SELECT object FROM {schema}.inbox_events WHERE sequence = ANY (sequences)))
        ORDER BY object FOR UPDATE);
    pending bigint[] := ARRAY(
        SELECT sequence FROM {schema}.inbox_queue WHERE sequence = ANY (sequences)
        FOR UPDATE SKIP LOCKED);
    finished bigint[] := ARRAY(
        SELECT sequence FROM {schema}.inbox_outcomes
        WHERE sequence = ANY (sequences) AND state <> 'erased' FOR UPDATE SKIP LOCKED);
BEGIN
    WITH removed AS (
        DELETE FROM {schema}.inbox_queue WHERE sequence = ANY (pending) RETURNING sequence, source
    )
    INSERT INTO {schema}.inbox_outcomes (
        sequence, finished_at, attempts, has_spare_payload, state, source)
    SELECT sequence, clock_timestamp(), 0, false, 'erased', source FROM removed;
    UPDATE {schema}.inbox_outcomes
    SET attempts = 0, has_spare_payload = false, state = 'erased', token = NULL
    WHERE sequence = ANY (finished);

    DELETE FROM {schema}.inbox_failures WHERE sequence = ANY (pending || finished);
    UPDATE {schema}.inbox_events
    SET erased = true, tenant = '', request_id = '', object = NULL, version = NULL,
        event_time = NULL, event_id = NULL, delivery_id = NULL, event_type = NULL,
        content_type = NULL, headers = '', query = NULL, payload = NULL
    WHERE sequence = ANY (pending || finished);

    UPDATE {schema}.inbox_objects SET holder = NULL, holder_token = NULL
    WHERE object = ANY (objects) AND holder = ANY (pending);
    UPDATE {schema}.inbox_objects SET mark_version = NULL, mark_event = NULL, mark_tied = false
    WHERE with_marks AND object = ANY (objects) AND mark_version IS NOT NULL;
    -- Every object gets an event unparked, even if its holder was not erased. An erased event may
    -- have been the only unparked one of a free object, and the others would then stay parked for
    -- ever.
    PERFORM {schema}.inbox_unpark(objects);
    RETURN pending || finished;
END $$;

-- Removes up to `most` of a tenant's marks, and returns whether there may be more. It also lists
-- the tenant in `erased_tenants`, so that its marks of format 1 no longer count.
CREATE OR REPLACE FUNCTION {schema}.erase_marks(of_tenant text, most integer)
RETURNS boolean {function_settings} AS $$
DECLARE
    chosen tid[] := ARRAY(
        SELECT ctid FROM {schema}.inbox_marks WHERE tenant = of_tenant LIMIT most FOR UPDATE);
BEGIN
    INSERT INTO {schema}.erased_tenants VALUES (sha256(convert_to(of_tenant, 'UTF8')))
    ON CONFLICT DO NOTHING;
    DELETE FROM {schema}.inbox_marks WHERE ctid = ANY (chosen);
    RETURN cardinality(chosen) > 0;
END $$;

-- Blanks the published events and removes their deliveries. Returns how many events it erased, not
-- counting those that were erased already, which have no token.
CREATE OR REPLACE FUNCTION {schema}.erase_published(sequences bigint[]) RETURNS bigint {function_settings} AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    gone bigint[];
BEGIN
    sequences := ARRAY(
        SELECT sequence FROM {schema}.outbox_events
        WHERE sequence = ANY (sequences) AND token IS NOT NULL ORDER BY sequence FOR UPDATE);
    gone := ARRAY(
        SELECT unnest(deliveries) FROM {schema}.outbox_events WHERE sequence = ANY (sequences));

    UPDATE {schema}.outbox_events e
    SET token = NULL, tenant = NULL, event_id = NULL, event_type = NULL, content_type = NULL,
        deliveries = '{}', payload = NULL, details = NULL, finished_at = coalesce(e.finished_at, (
            SELECT max(coalesce(
                (SELECT o.finished_at FROM {schema}.outbox_outcomes o WHERE sequence = delivery),
                moment))
            FROM unnest(e.deliveries) delivery))
    WHERE sequence = ANY (sequences);

    DELETE FROM {schema}.outbox_channels WHERE event = ANY (sequences);
    gone := ARRAY(
        SELECT sequence FROM {schema}.outbox_queue WHERE is_test AND resend_of = ANY (gone)) || gone;

    -- A concurrent replay can move a delivery from the outcomes back to the queue between the two
    -- deletions, so that both miss it. They are repeated until neither table has one left.
    WHILE EXISTS (SELECT FROM {schema}.outbox_queue WHERE sequence = ANY (gone))
        OR EXISTS (SELECT FROM {schema}.outbox_outcomes WHERE sequence = ANY (gone))
    LOOP
        -- One of them may have been the head of an ordered endpoint's line.
        WITH removed AS (
            DELETE FROM {schema}.outbox_queue WHERE sequence = ANY (ARRAY(
                SELECT sequence FROM {schema}.outbox_queue WHERE sequence = ANY (gone)
                ORDER BY sequence FOR UPDATE))
            RETURNING tenant, endpoint_id
        )
        INSERT INTO {schema}.outbox_wakes (turn, endpoint_id)
        SELECT hashtext(tenant), endpoint_id FROM removed GROUP BY 1, 2
        HAVING (SELECT ordered FROM {schema}.endpoints WHERE id = endpoint_id);
        DELETE FROM {schema}.outbox_outcomes WHERE sequence = ANY (ARRAY(
            SELECT sequence FROM {schema}.outbox_outcomes WHERE sequence = ANY (gone)
            ORDER BY sequence FOR UPDATE));
    END LOOP;
    DELETE FROM {schema}.outbox_attempts WHERE delivery = ANY (gone);
    RETURN cardinality(sequences);
END $$;
