-- Each of these locks a table, and takes a moment whatever its size. The two renamed columns stop
-- a process of format 1 from starting, from passing as healthy and from touching endpoints.
ALTER TABLE {schema}.endpoints RENAME url TO shown_url;
ALTER TABLE {schema}.endpoints ADD details text NOT NULL DEFAULT '{}';
ALTER TABLE {schema}.inbox_queue ADD replayed_from text;
DROP INDEX {schema}.inbox_outcomes_age;
ALTER TABLE {schema}.store_migrations RENAME version TO format;
