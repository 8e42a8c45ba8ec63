-- This is the migration's last step. Each statement locks a table, but changes only the catalog or a
-- few rows, so it is quick at any size. A process of format 1 uses the old names of the two renamed columns, so
-- from now on it cannot start, pass a health check, or read or change endpoints.
ALTER TABLE {schema}.endpoints RENAME url TO shown_url;
ALTER TABLE {schema}.endpoints ADD details text NOT NULL DEFAULT '{}';
ALTER TABLE {schema}.endpoints ADD rate_limit integer, ADD ordered boolean NOT NULL DEFAULT false;
ALTER TABLE {schema}.endpoints ADD channels text[] NOT NULL DEFAULT '{}', ADD uid text COLLATE "C";
-- Those of its types that end in a star, as patterns for LIKE, so that publishing need parse none.
ALTER TABLE {schema}.endpoints ADD wildcards text[] NOT NULL DEFAULT '{}';
-- This reads the endpoints once, which are far fewer than the events.
CREATE UNIQUE INDEX endpoints_uid ON {schema}.endpoints (uid, tenant) WHERE uid IS NOT NULL;
CREATE TRIGGER endpoint_changed AFTER UPDATE OR DELETE ON {schema}.endpoints
    FOR EACH ROW EXECUTE FUNCTION {schema}.outbox_wake_changed();
ALTER TABLE {schema}.outbox_events ADD details text;
-- Its two indexes go with the column.
ALTER TABLE {schema}.outbox_queue DROP ready, ADD replayed_at timestamptz;
-- A replay notes the microseconds that it cut off a wait. A resend has a row of its own, which counts
-- as a test event's and names the delivery.
ALTER TABLE {schema}.outbox_queue ADD hurried_by bigint, ADD resend_of bigint;
ALTER TABLE {schema}.outbox_attempts ADD details text;
DROP INDEX {schema}.outbox_queue_running, {schema}.inbox_queue_due;
-- The retry schedule leaves out the extra attempts, which an operator asked for.
ALTER TABLE {schema}.inbox_queue
    ADD replayed_from text, ADD replayed_at timestamptz, ADD extra_attempts integer NOT NULL DEFAULT 0;
-- These are the counts that format 1 may have saved since its tallies were copied.
INSERT INTO {schema}.activity (writer, start, accepted, duplicate, refused, delivered, failed)
SELECT writer, start, accepted, duplicate, refused, delivered, failed FROM {schema}.tallies
WHERE start > now() - interval '5 minutes'
ON CONFLICT (subject, start, writer) DO UPDATE SET
    accepted = excluded.accepted, duplicate = excluded.duplicate, refused = excluded.refused,
    delivered = excluded.delivered, failed = excluded.failed;
DROP TABLE {schema}.tallies;
DROP INDEX {schema}.inbox_outcomes_age;
ALTER TABLE {schema}.store_migrations RENAME version TO format;
