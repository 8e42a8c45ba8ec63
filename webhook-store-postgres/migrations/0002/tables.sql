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

-- Values that all processes on the store must agree on, such as a retention that someone set.
CREATE TABLE {schema}.agreements (
    name  text COLLATE "C" PRIMARY KEY,
    value text NOT NULL
);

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
    {schema}.outbox_settle, {schema}.endpoint_create;
