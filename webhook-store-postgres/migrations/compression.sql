-- Postgres compresses a payload of more than about 2 KB, and with its default method that is most of
-- what such an event costs. lz4 is several times as quick, where the server has it. It is set on the
-- functions that store payloads, since setting it on a column would need a lock on the table.
IF EXISTS (
    SELECT FROM pg_catalog.pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)
) THEN
    ALTER FUNCTION {schema}.inbox_accept SET default_toast_compression = lz4;
    ALTER FUNCTION {schema}.inbox_accept_one SET default_toast_compression = lz4;
    ALTER FUNCTION {schema}.outbox_publish_events SET default_toast_compression = lz4;
END IF;
