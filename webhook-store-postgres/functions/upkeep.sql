-- Fails unless an event could be accepted now, and answers with the store's format.
--
-- Inserting no rows is enough to meet a read-only server, a missing grant or a locked table, and it
-- writes nothing. Only real rows find a full disk. So a rehearsal accepts enough events to need new
-- pages, both in the table and where large values go, and then takes them back.
CREATE OR REPLACE FUNCTION {schema}.store_probe(rehearses boolean) RETURNS bigint {function_settings} AS $$
DECLARE
    flush text := {schema}.require_flush();
    digests integer;
BEGIN
    INSERT INTO {schema}.inbox_events SELECT * FROM {schema}.inbox_events WHERE false;
    INSERT INTO {schema}.inbox_queue SELECT * FROM {schema}.inbox_queue WHERE false;
    INSERT INTO {schema}.dedup_keys SELECT * FROM {schema}.dedup_keys WHERE false;
    IF rehearses THEN
        BEGIN
            -- A payload is made of digests, which cannot be compressed.
            FOREACH digests IN ARRAY array_fill(48, ARRAY[16]) || 2048 LOOP
                PERFORM {schema}.inbox_accept_one(
                    uuid_send(gen_random_uuid()), '', '_probe', '', NULL, NULL, NULL, NULL, NULL, NULL,
                    NULL, NULL, '',
                    (SELECT string_agg(sha256(int4send(n)), '') FROM generate_series(1, digests) n),
                    NULL, NULL, NULL);
            END LOOP;
            RAISE SQLSTATE 'WK000';
        EXCEPTION WHEN SQLSTATE 'WK000' THEN
        END;
    END IF;
    PERFORM {schema}.await_standby();
    RETURN (SELECT count(*) FROM {schema}.store_migrations);
END $$;

-- Moves each sequence past the numbers that are in use, and answers with the names of those that it
-- moved. Logical replication copies rows and no sequences, so after a move new rows would get the
-- numbers of old ones.
CREATE OR REPLACE FUNCTION {schema}.mend_sequences() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    it record;
    highest bigint;
    last bigint;
    has_moved boolean := false;
BEGIN
    -- Otherwise a second process could set a sequence back to what it had read earlier.
    PERFORM pg_advisory_xact_lock(hashtextextended('{schema} sequences', 0));
    FOR it IN
        SELECT *, pg_get_serial_sequence('{schema}.' || tables[1], name)::regclass AS counter FROM (VALUES
            ('sequence', ARRAY['inbox_events']),
            ('sequence', ARRAY['outbox_events']),
            ('sequence', ARRAY['outbox_queue', 'outbox_outcomes']),
            ('sequence', ARRAY['endpoints']),
            ('id', ARRAY['inbox_failures']),
            ('id', ARRAY['outbox_attempts']),
            ('id', ARRAY['outbox_wakes'])
        ) numbered (name, tables)
    LOOP
        -- No index begins with an `id`, so those tables are read only after a sign of a move.
        CONTINUE WHEN it.name = 'id' AND NOT has_moved AND pg_sequence_last_value(it.counter) IS NOT NULL;
        EXECUTE (SELECT 'SELECT greatest(' || string_agg(format('(SELECT max(%I) FROM {schema}.%I)', it.name, one), ', ') || ')'
                 FROM unnest(it.tables) one) INTO highest;
        last := coalesce(pg_sequence_last_value(it.counter), 0);
        CONTINUE WHEN highest IS NULL OR highest <= last;
        IF has_sequence_privilege(it.counter, 'UPDATE') THEN
            PERFORM setval(it.counter, highest);
        ELSE
            -- A role that may only use the sequence gets there by using it.
            WHILE nextval(it.counter) < highest LOOP END LOOP;
        END IF;
        has_moved := true;
        RETURN NEXT it.counter::text;
    END LOOP;
END $$;
