-- This is the migration's last step. Each statement locks a table, but only changes the catalog, so
-- it is quick at any size. A process of format 1 uses the old names of the two renamed columns, so
-- from now on it cannot start, pass a health check, or read or change endpoints.
ALTER TABLE {schema}.endpoints RENAME url TO shown_url;
ALTER TABLE {schema}.endpoints ADD details text NOT NULL DEFAULT '{}';
ALTER TABLE {schema}.inbox_queue ADD replayed_from text;
DROP INDEX {schema}.inbox_outcomes_age;
ALTER TABLE {schema}.store_migrations RENAME version TO format;
