-- The highest version that was leased, for each object, scope and kind of version. The marks in
-- `inbox_objects` are those of format 1. They still count, and no longer move.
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

-- Marks of format 1 do not say whose they are, so erasure cannot find them all. Those of a tenant
-- whose digest is here are passed over instead.
CREATE TABLE {schema}.erased_tenants (digest bytea PRIMARY KEY);

-- What the processes must agree on.
CREATE TABLE {schema}.agreements (
    name  text COLLATE "C" PRIMARY KEY,
    value text NOT NULL
);

-- A process of format 1 calls these to accept, claim, publish, lease, replay, prune and erase, so
-- their successors have other names or arguments. It can still settle the events that it holds.
DROP FUNCTION IF EXISTS
    {schema}.inbox_accept, {schema}.inbox_accept_one, {schema}.inbox_lease,
    {schema}.inbox_read_leased, {schema}.inbox_save_marks, {schema}.inbox_replay,
    {schema}.inbox_erase, {schema}.inbox_prune_payloads, {schema}.inbox_prune_events,
    {schema}.dedup_claim, {schema}.dedup_prune, {schema}.tallies_prune, {schema}.outbox_publish,
    {schema}.outbox_lease, {schema}.outbox_replay, {schema}.outbox_erase, {schema}.outbox_prune,
    {schema}.outbox_settle, {schema}.endpoint_create;
