-- Replaces the value with `wanted` if it is still `expected`, where null stands for no value.
-- Returns the value that is stored afterwards, whoever set it.
CREATE OR REPLACE FUNCTION {schema}.agree(of_name text, expected text, wanted text)
RETURNS text {function_settings} AS $$
BEGIN
    IF expected IS NULL THEN
        INSERT INTO {schema}.agreements SELECT of_name, wanted WHERE wanted IS NOT NULL
        ON CONFLICT DO NOTHING;
    ELSIF wanted IS NULL THEN
        DELETE FROM {schema}.agreements WHERE name = of_name AND value = expected;
    ELSE
        UPDATE {schema}.agreements SET value = wanted WHERE name = of_name AND value = expected;
    END IF;
    RETURN (SELECT value FROM {schema}.agreements WHERE name = of_name);
END $$;
