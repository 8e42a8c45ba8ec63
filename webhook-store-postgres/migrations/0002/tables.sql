-- A mark is the highest version that was leased, for one object, scope and kind of version. Format
-- 1 kept one mark for each object, in `inbox_objects`. Events are still judged against those too,
-- but only the marks here are updated.
CREATE TABLE {schema}.inbox_marks (
    kind    smallint NOT NULL,
    tied    boolean NOT NULL,
    object  bytea NOT NULL,
    scope   bytea NOT NULL,
    version bytea NOT NULL,
    event   bytea NOT NULL,
    tenant  text COLLATE "C" NOT NULL,
    PRIMARY KEY (object, scope, kind)
) WITH (fillfactor = 70);

CREATE INDEX inbox_marks_tenant ON {schema}.inbox_marks (tenant);

-- A mark of format 1 has no tenant, so erasure cannot find it once its events have been pruned.
-- Instead, erasure records a digest of the tenant's name here, and that tenant's events are no
-- longer judged against marks of format 1.
CREATE TABLE {schema}.erased_tenants (digest bytea PRIMARY KEY);

-- The channels of each published event that has any, for lists to filter by.
CREATE TABLE {schema}.outbox_channels (
    event   bigint NOT NULL,
    channel text COLLATE "C" NOT NULL,
    tenant  text COLLATE "C" NOT NULL
);

CREATE INDEX outbox_channels_event ON {schema}.outbox_channels (event);
CREATE INDEX outbox_channels_name ON {schema}.outbox_channels (channel, event, tenant) WHERE channel <> '';

-- Named texts that expire. A row counts for nothing once it has.
CREATE TABLE {schema}.records (
    expires_at timestamptz NOT NULL,
    name       text COLLATE "C" PRIMARY KEY,
    value      text NOT NULL,
    tenant     text COLLATE "C"
);
CREATE INDEX records_expiry ON {schema}.records (expires_at);
CREATE INDEX records_tenant ON {schema}.records (tenant) WHERE tenant IS NOT NULL;

-- What each process counted in each period, for each subject (see `Subject::to_stored`). It takes
-- over the rows of `tallies`, which counted only everything together.
CREATE TABLE {schema}.activity (
    start     timestamptz NOT NULL,
    accepted  bigint NOT NULL,
    duplicate bigint NOT NULL,
    refused   bigint NOT NULL,
    delivered bigint NOT NULL,
    failed    bigint NOT NULL,
    handled   bigint NOT NULL DEFAULT 0,
    retried   bigint NOT NULL DEFAULT 0,
    dead      bigint NOT NULL DEFAULT 0,
    writer    bytea NOT NULL,
    subject   text COLLATE "C" NOT NULL DEFAULT '',
    PRIMARY KEY (subject, start, writer)
);
CREATE INDEX activity_age ON {schema}.activity (start);
INSERT INTO {schema}.activity (writer, start, accepted, duplicate, refused, delivered, failed)
SELECT writer, start, accepted, duplicate, refused, delivered, failed FROM {schema}.tallies;

-- The sources that were ever paused or limited.
CREATE TABLE {schema}.inbox_sources (
    paused      boolean NOT NULL DEFAULT false,
    -- These two are what `RateLimit::spend` and `RateLimit::opens_at` answered at the last lease.
    spent_until timestamptz,
    allowed_at  timestamptz,
    name        text COLLATE "C" PRIMARY KEY
) WITH (fillfactor = 50);

-- One row for each endpoint that has had deliveries. A search for work reads the open ones, which
-- have a delivery that can start, and so never meets an endpoint that waits for a retry, for its
-- rate limit or for the head of its line. Only dispatchers write here: see `functions/lanes.sql`.
CREATE TABLE {schema}.outbox_lanes (
    -- For a closed lane, when to look at it again, or null if it is empty. For an open one, since
    -- when it has waited for its turn.
    opens_at     timestamptz,
    spent_until  timestamptz,
    -- The delivery that an ordered endpoint was last given, test events aside.
    head         bigint,
    standing     smallint NOT NULL DEFAULT 0,
    is_open      boolean NOT NULL DEFAULT false,
    is_behind    boolean NOT NULL DEFAULT false,
    is_throttled boolean NOT NULL DEFAULT false,
    endpoint_id  text COLLATE "C" PRIMARY KEY,
    tenant       text COLLATE "C" NOT NULL DEFAULT ''
) WITH (
    autovacuum_vacuum_scale_factor = 0,
    autovacuum_vacuum_threshold = 1000,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_index_cleanup = true,
    vacuum_truncate = false
);

CREATE INDEX outbox_lanes_open ON {schema}.outbox_lanes (standing, tenant, opens_at) WHERE is_open;
CREATE INDEX outbox_lanes_closed ON {schema}.outbox_lanes (opens_at)
    WHERE NOT is_open AND opens_at IS NOT NULL;
CREATE INDEX outbox_lanes_throttled ON {schema}.outbox_lanes (endpoint_id) WHERE is_throttled;

-- Asks the next search to look at a lane again. Publishers cannot change the lane themselves, since
-- the application's transaction would keep it locked, and an insert here waits for nobody.
CREATE TABLE {schema}.outbox_wakes (
    id          bigint GENERATED ALWAYS AS IDENTITY,
    -- A hash of the tenant, by which tenants take turns.
    turn        integer NOT NULL DEFAULT 0,
    endpoint_id text COLLATE "C" NOT NULL,
    -- `work` if a delivery may start sooner, `change` if the endpoint has changed, or `sweep` for
    -- all endpoints after this one.
    cause       text NOT NULL DEFAULT 'work',
    PRIMARY KEY (turn, endpoint_id, id)
) WITH (
    autovacuum_vacuum_scale_factor = 0,
    autovacuum_vacuum_threshold = 1000,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_index_cleanup = true,
    vacuum_truncate = false
);

-- Format 1's pending deliveries get their lanes afterwards, in parts.
INSERT INTO {schema}.outbox_wakes (endpoint_id, cause) VALUES ('', 'sweep');

-- A process of format 1 calls these functions to accept, claim, publish, lease, replay, prune and
-- erase, and must not go on doing so by the old rules. Format 2's functions have other names or
-- arguments, so dropping these makes every such call fail. The process can still settle the events
-- that it holds.
SET LOCAL client_min_messages = warning;
DROP FUNCTION IF EXISTS
    {schema}.inbox_accept, {schema}.inbox_accept_one, {schema}.inbox_lease,
    {schema}.inbox_read_leased, {schema}.inbox_save_marks, {schema}.inbox_replay,
    {schema}.inbox_erase, {schema}.inbox_prune_payloads, {schema}.inbox_prune_events,
    {schema}.dedup_claim, {schema}.dedup_prune, {schema}.tallies_prune, {schema}.outbox_publish,
    {schema}.outbox_lease, {schema}.outbox_replay, {schema}.outbox_erase, {schema}.outbox_prune,
    {schema}.outbox_settle, {schema}.endpoint_create, {schema}.inbox_take_due,
    {schema}.inbox_hold_and_park, {schema}.outbox_due_endpoints, {schema}.outbox_take_ready,
    {schema}.inbox_find, {schema}.inbox_sequence_before,
    {schema}.outbox_read_leased,
    {schema}.outbox_lock_health;
