//! The SQL of the migrations, put together.

use crate::schema::Schema;

/// The format that this release reads and writes. The ledger has a row for each format.
pub(super) const FORMAT: i64 = 2;

/// The files of format 1 that shape its tables. The others hold only functions, which
/// [`FUNCTIONS`] would replace. A released migration never changes.
const FORMAT_1: &[&str] = &[
    include_str!("../../migrations/0001/tables.sql"),
    include_str!("../../migrations/0001/outbox_tables.sql"),
    include_str!("../../migrations/0001/erase.sql"),
];

const FORMAT_2_TABLES: &str = include_str!("../../migrations/0002/tables.sql");
const FORMAT_2_SWITCH: &str = include_str!("../../migrations/0002/switch.sql");
const COMPRESSION: &str = include_str!("../../migrations/compression.sql");
const GRANTS: &str = include_str!("../../migrations/grants.sql");

/// The names and definitions of format 2's indexes on tables that may be large.
pub(super) const INDEXES: [(&str, &str); 8] = [
    // These two keep dead events apart, so that pruning does not step over them.
    (
        "inbox_outcomes_expiry",
        "ON {schema}.inbox_outcomes (source, has_spare_payload, finished_at) WHERE state <> 'dead'",
    ),
    (
        "inbox_outcomes_dead",
        "ON {schema}.inbox_outcomes (source, finished_at) WHERE state = 'dead'",
    ),
    // A source's live events and its replayed ones wait in a line each.
    (
        "inbox_queue_line",
        "ON {schema}.inbox_queue (source, (attempts_before_replay <> 0), due_at, sequence) \
         WHERE NOT parked",
    ),
    // In these two a condition is always true. It keeps the index out of the plans that do not name it.
    (
        "inbox_queue_parked",
        "ON {schema}.inbox_queue (source, due_at) WHERE parked AND payload_size >= 0",
    ),
    ("outbox_queue_due", "ON {schema}.outbox_queue (endpoint_id, due_at, sequence) WHERE step > 0"),
    ("outbox_queue_calls", "ON {schema}.outbox_queue (endpoint_id) WHERE running"),
    ("outbox_queue_tests", "ON {schema}.outbox_queue (endpoint_id) WHERE is_test"),
    (
        "outbox_events_type",
        "ON {schema}.outbox_events (event_type COLLATE \"C\", sequence, tenant) \
         WHERE event_type IS NOT NULL",
    ),
];

/// The tables that [`switch`] locks, in the order in which the store's writers take them.
pub(super) const SWITCHED_TABLES: &str = "{schema}.endpoints, {schema}.outbox_events, \
    {schema}.outbox_queue, {schema}.outbox_attempts, \
    {schema}.inbox_queue, {schema}.inbox_outcomes, {schema}.tallies, {schema}.store_migrations";

/// The present text of every function.
const FUNCTIONS: &[&str] = &[
    include_str!("../../functions/accept.sql"),
    include_str!("../../functions/rate.sql"),
    include_str!("../../functions/sources.sql"),
    include_str!("../../functions/lease.sql"),
    include_str!("../../functions/settle.sql"),
    include_str!("../../functions/claim.sql"),
    include_str!("../../functions/history.sql"),
    include_str!("../../functions/endpoints.sql"),
    include_str!("../../functions/publish.sql"),
    include_str!("../../functions/lanes.sql"),
    include_str!("../../functions/dispatch.sql"),
    include_str!("../../functions/outbox_settle.sql"),
    include_str!("../../functions/outbox_history.sql"),
    include_str!("../../functions/resend.sql"),
    include_str!("../../functions/prune.sql"),
    include_str!("../../functions/erase.sql"),
    include_str!("../../functions/records.sql"),
    include_str!("../../functions/public.sql"),
    include_str!("../../functions/upkeep.sql"),
];

/// What `{function_settings}` stands for. The settings last only while the function runs.
const FUNCTION_SETTINGS: &str = "
LANGUAGE plpgsql SET lock_timeout = '5s' SET jit = off SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off SET enable_bitmapscan = off";

/// What `{search_settings}` stands for. A search is planned anew for each call, so the conditions
/// that are not set cost nothing. Only nested loops are allowed, and pages are free, so that the
/// plan that reads the fewest rows wins. Otherwise the planner walks the primary key for any common
/// value, which reads the whole table when all the matches are old.
const SEARCH_SETTINGS: &str = "
LANGUAGE plpgsql STABLE SET jit = off SET plan_cache_mode = force_custom_plan
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_mergejoin = off
SET enable_hashjoin = off SET enable_material = off SET seq_page_cost = 0 SET random_page_cost = 0";

/// Creates only what is missing, because `IF NOT EXISTS` needs the right to create even then.
/// The lock's key spells "webhooks".
const PREPARE_LEDGER: &str = "
PERFORM pg_advisory_xact_lock(x'776562686f6f6b73'::bigint);

IF NOT EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = '{name}') THEN
    CREATE SCHEMA {schema};
END IF;

IF NOT EXISTS (
    SELECT FROM pg_catalog.pg_tables WHERE schemaname = '{name}' AND tablename = 'store_migrations'
) THEN
    CREATE TABLE {schema}.store_migrations (
        version    integer PRIMARY KEY,
        applied_at timestamptz NOT NULL DEFAULT now()
    );
END IF;
";

/// One statement that applies the missing migrations, under a lock that ends with its transaction.
pub(crate) fn whole(schema: &Schema) -> String {
    let indexes = INDEXES.map(|(name, definition)| {
        // An interrupted `migrate` can have left it half built.
        format!("DROP INDEX IF EXISTS {{schema}}.{name};\nCREATE INDEX {name} {definition};\n")
    });
    let first =
        format!("{}\nINSERT INTO {{schema}}.store_migrations VALUES (1);", FORMAT_1.join("\n"));
    let second = [indexes.concat(), additions(), switch()].join("\n");
    block(schema, &[unless_applied(1, &first), unless_applied(2, &second)].concat())
}

/// The part of format 2's migration that holds up no writer.
pub(super) fn unlocked_part(schema: &Schema) -> String {
    block(schema, &unless_applied(2, &additions()))
}

/// The last part of format 2's migration, for the same transaction.
pub(super) fn locked_part(schema: &Schema) -> String {
    block(schema, &unless_applied(2, &switch()))
}

fn additions() -> String {
    let functions = FUNCTIONS.join("\n");
    let grants = GRANTS
        .replace("{new_tables}", &names_after("CREATE TABLE", FORMAT_2_TABLES))
        .replace("{function_names}", &names_after("CREATE OR REPLACE FUNCTION", &functions));
    [FORMAT_2_TABLES, &functions, COMPRESSION, &grants].join("\n")
}

fn switch() -> String {
    format!("{FORMAT_2_SWITCH}INSERT INTO {{schema}}.store_migrations VALUES (2);")
}

/// The names of what these commands create, as a list of SQL strings.
fn names_after(command: &str, sql: &str) -> String {
    let start = format!("{command} {{schema}}.");
    let names = sql.split(&start).skip(1).filter_map(|rest| rest.split(['(', ' ']).next());
    Vec::from_iter(names.map(|name| format!("'{name}'"))).join(", ")
}

fn unless_applied(format: i64, sql: &str) -> String {
    format!(
        "\n-- Migration {format}\n\
         IF (SELECT count(*) FROM {{schema}}.store_migrations) < {format} THEN\n\n{sql}\nEND IF;\n"
    )
}

fn block(schema: &Schema, body: &str) -> String {
    let body = body
        .replace(" {function_settings}", FUNCTION_SETTINGS)
        .replace(" {search_settings}", SEARCH_SETTINGS);
    let ledger = PREPARE_LEDGER.replace("{name}", schema.name());
    schema.expand(&format!("DO $migrate$ BEGIN\n{ledger}{body}\nEND $migrate$;\n"))
}
