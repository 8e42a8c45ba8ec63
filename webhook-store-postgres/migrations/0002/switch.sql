-- This is the migration's last step. Each statement locks a table, but only changes the catalog, so
-- it is quick at any size. A process of format 1 uses the old names of the two renamed columns, so
-- from now on it cannot start, pass a health check, or read or change endpoints.
ALTER TABLE {schema}.endpoints RENAME url TO shown_url;
ALTER TABLE {schema}.endpoints ADD details text NOT NULL DEFAULT '{}';
ALTER TABLE {schema}.endpoints ADD rate_limit integer, ADD ordered boolean NOT NULL DEFAULT false;
CREATE TRIGGER endpoint_changed AFTER UPDATE OR DELETE ON {schema}.endpoints
    FOR EACH ROW EXECUTE FUNCTION {schema}.outbox_wake_changed();
-- Its two indexes go with the column.
ALTER TABLE {schema}.outbox_queue DROP ready;
DROP INDEX {schema}.outbox_queue_running, {schema}.inbox_queue_due;
ALTER TABLE {schema}.inbox_queue ADD replayed_from text;
DROP INDEX {schema}.inbox_outcomes_age;
ALTER TABLE {schema}.store_migrations RENAME version TO format;
