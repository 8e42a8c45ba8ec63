-- Names are ASCII, so every name with the prefix sorts before the prefix and the last ASCII character.
CREATE OR REPLACE FUNCTION {schema}.records_read(prefix text)
RETURNS TABLE (found_name text, found_value text) {function_settings} AS $$
BEGIN
    RETURN QUERY SELECT name, value FROM {schema}.records
    WHERE name >= prefix AND name < prefix || chr(127) AND (expires_at > clock_timestamp()) IS TRUE;
END $$;

-- The first or last records whose names lie strictly between two.
CREATE OR REPLACE FUNCTION {schema}.records_page(above text, below text, is_descending boolean, most bigint)
RETURNS TABLE (found_name text, found_value text) {function_settings} SET enable_sort = off AS $$
BEGIN
    IF is_descending THEN
        RETURN QUERY SELECT name, value FROM {schema}.records
        WHERE name > above AND name < below AND (expires_at > clock_timestamp()) IS TRUE
        ORDER BY name DESC LIMIT most;
    ELSE
        RETURN QUERY SELECT name, value FROM {schema}.records
        WHERE name > above AND name < below AND (expires_at > clock_timestamp()) IS TRUE
        ORDER BY name LIMIT most;
    END IF;
END $$;

-- Gives each record its wanted value if it has the expected one, where null stands for no record.
-- Returns the values that stand afterwards, whoever set them. Records are changed in the order of
-- their names, so that two calls cannot deadlock.
CREATE OR REPLACE FUNCTION {schema}.records_change(
    names text[], expected text[], wanted text[], lifetimes bigint[], tenants text[]
) RETURNS text[] {function_settings} AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    flush text := {schema}.require_flush();
    standing text[] := array_fill(NULL::text, ARRAY[cardinality(names)]);
    i integer;
BEGIN
    FOR i IN SELECT place FROM unnest(names) WITH ORDINALITY n (name, place) ORDER BY name LOOP
        DELETE FROM {schema}.records WHERE name = names[i]
            AND ((expires_at <= moment) IS TRUE OR wanted[i] IS NULL AND value = expected[i]);
        IF wanted[i] IS NOT NULL AND expected[i] IS NULL THEN
            INSERT INTO {schema}.records (name, value, expires_at, tenant)
            VALUES (names[i], wanted[i], moment + {schema}.microseconds(lifetimes[i]), tenants[i])
            ON CONFLICT DO NOTHING;
        ELSIF wanted[i] IS NOT NULL THEN
            UPDATE {schema}.records SET value = wanted[i], tenant = tenants[i],
                expires_at = moment + {schema}.microseconds(lifetimes[i])
            WHERE name = names[i] AND value = expected[i];
        END IF;
        standing[i] := (SELECT value FROM {schema}.records WHERE name = names[i]);
    END LOOP;
    RETURN standing;
END $$;
