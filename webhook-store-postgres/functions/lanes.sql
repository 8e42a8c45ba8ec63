-- Keeps `outbox_lanes` in step with the queue, and searches it.
--
-- A lane is changed only under its row lock, by a statement that starts after the lock was taken.
-- Whoever lets a delivery start sooner adds a wake in the same transaction, and a wake is removed
-- only under its lane's lock. So a lane can be looked at too early, but never too late. Locked rows
-- are skipped, and never waited for.

CREATE OR REPLACE FUNCTION {schema}.outbox_wake_changed() RETURNS trigger {function_settings} AS $$
BEGIN
    INSERT INTO {schema}.outbox_wakes (turn, endpoint_id, cause)
    VALUES (hashtext(OLD.tenant), OLD.id, 'change');
    RETURN NULL;
END $$;

-- The only delivery that an ordered endpoint may get next, as `Line::next_in_order` says.
CREATE OR REPLACE FUNCTION {schema}.outbox_next_in_order(
    endpoint text, pinned bigint, moment timestamptz, OUT next bigint, OUT next_due timestamptz
) {function_settings} AS $$
DECLARE
    is_replay boolean;
    test record;
BEGIN
    SELECT sequence, due_at INTO next, next_due FROM {schema}.outbox_queue
    WHERE endpoint_id = endpoint AND running ORDER BY due_at DESC LIMIT 1;
    IF FOUND THEN
        RETURN;
    END IF;

    -- With no token on its first step, the pinned delivery has finished and been replayed since.
    SELECT sequence, due_at INTO next, next_due FROM {schema}.outbox_queue
    WHERE sequence = pinned AND (token IS NOT NULL OR step > 1);
    IF NOT FOUND THEN
        -- The range makes the planner use the index on endpoint and sequence.
        SELECT sequence, due_at, token IS NULL AND step = 1 AND due_at <> published_at
        INTO next, next_due, is_replay FROM {schema}.outbox_queue
        WHERE endpoint_id >= endpoint AND endpoint_id <= endpoint AND endpoint_id <> ''
            AND NOT is_test
        ORDER BY endpoint_id, sequence LIMIT 1;
    END IF;
    IF is_replay THEN
        -- A replay keeps its sequence, so only its due time tells its place.
        SELECT sequence, due_at INTO next, next_due FROM {schema}.outbox_queue
        WHERE endpoint_id = endpoint AND step > 0 AND NOT is_test
        ORDER BY due_at, sequence LIMIT 1;
    END IF;

    SELECT sequence, due_at INTO test FROM {schema}.outbox_queue
    WHERE endpoint_id = endpoint AND is_test ORDER BY due_at, sequence LIMIT 1;
    IF FOUND AND (next IS NULL OR test.due_at <= greatest(next_due, moment)) THEN
        next := test.sequence;
        next_due := test.due_at;
    END IF;
END $$;

-- Works out afresh how these lanes stand, as `Line::opening` says. The caller has locked them.
--
-- After a lease, `was_served` is true, which sends the lanes to the back of their tenants' turns.
-- The two arrays then hold what it changed in each, or null.
CREATE OR REPLACE FUNCTION {schema}.outbox_review(
    ids text[], was_served boolean, spent timestamptz[], heads bigint[]
) RETURNS void {function_settings} AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    emptied text[];
BEGIN
    WITH reviewed AS (
        UPDATE {schema}.outbox_lanes lane
        SET (tenant, spent_until, head, is_behind, standing, opens_at, is_open, is_throttled) = (
            SELECT coalesce(e.tenant, ''), line.spent_until, line.head, is_behind,
                CASE WHEN e.failing_since IS NOT NULL THEN 3 WHEN NOT is_behind THEN 0
                    WHEN e.ordered OR e.rate_limit IS NOT NULL THEN 2 ELSE 1 END,
                CASE WHEN at IS NULL OR at > moment THEN at WHEN was_served THEN moment
                    WHEN lane.is_open THEN lane.opens_at ELSE at END,
                (at <= moment) IS TRUE, (next_due <= moment AND at > moment) IS TRUE
            FROM (
                SELECT coalesce(spent[place], lane.spent_until) AS spent_until,
                    coalesce(heads[place], lane.head) AS head,
                    (SELECT due_at FROM {schema}.outbox_queue
                     WHERE endpoint_id = lane.endpoint_id AND step > 0
                     ORDER BY due_at LIMIT 1) AS first_due
                FROM (
                    SELECT CASE WHEN was_served THEN array_position(ids, lane.endpoint_id) END
                ) served (place) OFFSET 0) line
            LEFT JOIN LATERAL (
                SELECT tenant, failing_since, ordered, rate_limit FROM {schema}.endpoints
                WHERE id = lane.endpoint_id LIMIT 1) e ON true
            CROSS JOIN LATERAL (
                SELECT (first_due <= moment AND (was_served OR lane.is_behind)) IS TRUE AS is_behind,
                    CASE WHEN e.ordered AND first_due IS NOT NULL
                        THEN ({schema}.outbox_next_in_order(lane.endpoint_id, line.head, moment))
                            .next_due
                        ELSE first_due END AS next_due
                OFFSET 0) pending
            CROSS JOIN LATERAL (
                SELECT CASE WHEN next_due IS NOT NULL THEN greatest(
                    next_due, {schema}.rate_opens_at(e.rate_limit, line.spent_until)) END AS at
                OFFSET 0) opening)
        WHERE endpoint_id = ANY (ids)
        RETURNING endpoint_id, opens_at, tenant
    )
    SELECT array_agg(endpoint_id) INTO emptied FROM reviewed WHERE opens_at IS NULL AND tenant = '';

    IF emptied IS NOT NULL THEN
        DELETE FROM {schema}.outbox_lanes lane WHERE endpoint_id = ANY (emptied)
            AND (SELECT true FROM {schema}.endpoints WHERE id = lane.endpoint_id) IS NULL;
    END IF;
END $$;

-- Wakes the next endpoints in the queue after this one, and leaves a wake to go on from there.
CREATE OR REPLACE FUNCTION {schema}.outbox_sweep(after text, most integer)
RETURNS void {function_settings} AS $$
DECLARE
    its_turn integer;
BEGIN
    FOR i IN 1..most LOOP
        SELECT hashtext(tenant), endpoint_id INTO its_turn, after FROM {schema}.outbox_queue
        WHERE endpoint_id > after AND step > 0 ORDER BY endpoint_id LIMIT 1;
        IF NOT FOUND THEN
            RETURN;
        END IF;
        INSERT INTO {schema}.outbox_wakes (turn, endpoint_id) VALUES (its_turn, after);
    END LOOP;
    INSERT INTO {schema}.outbox_wakes (endpoint_id, cause) VALUES (after, 'sweep');
END $$;

-- Locks the first `most` wakes. If there are more, it adds a few of each of several tenants, from a
-- random one on, so that a tenant with few wakes does not wait behind another's thousands.
CREATE OR REPLACE FUNCTION {schema}.outbox_lock_wakes(most integer)
RETURNS tid[] {function_settings} SET enable_sort = off AS $$
DECLARE
    wakes tid[] := ARRAY(
        SELECT ctid FROM {schema}.outbox_wakes
        ORDER BY turn, endpoint_id, id LIMIT most FOR UPDATE SKIP LOCKED);
    place integer := floor((random() - 0.5) * 2 ^ 32);
    visited integer[] := '{}';
BEGIN
    WHILE cardinality(wakes) >= most AND cardinality(visited) < 32 LOOP
        place := coalesce(
            (SELECT min(turn) FROM {schema}.outbox_wakes WHERE turn > place),
            (SELECT min(turn) FROM {schema}.outbox_wakes));
        EXIT WHEN place = ANY (visited);
        visited := visited || place;
        wakes := wakes || ARRAY(
            SELECT ctid FROM {schema}.outbox_wakes WHERE turn = place
            ORDER BY endpoint_id, id LIMIT 8 FOR UPDATE SKIP LOCKED);
    END LOOP;
    RETURN wakes;
END $$;

-- Looks again at some of the lanes that were woken or whose time has come, and returns whether more
-- may be left.
CREATE OR REPLACE FUNCTION {schema}.outbox_catch_up(moment timestamptz)
RETURNS boolean {function_settings} AS $$
DECLARE
    most CONSTANT integer := 500;
    wakes tid[] := {schema}.outbox_lock_wakes(most);
    woken text[];
    changed text[];
    swept_to text;
    locked text[];
    stale text[];
    ripe text[] := ARRAY(
        SELECT endpoint_id FROM {schema}.outbox_lanes WHERE NOT is_open AND opens_at <= moment
        ORDER BY opens_at LIMIT most FOR UPDATE SKIP LOCKED);
BEGIN
    IF wakes <> '{}' THEN
        SELECT array_agg(DISTINCT endpoint_id), array_agg(endpoint_id) FILTER (WHERE cause = 'change'),
            min(endpoint_id) FILTER (WHERE cause = 'sweep')
        INTO woken, changed, swept_to FROM {schema}.outbox_wakes WHERE ctid = ANY (wakes);
        INSERT INTO {schema}.outbox_lanes (endpoint_id)
        SELECT id FROM unnest(woken) id
        WHERE (SELECT true FROM {schema}.outbox_lanes WHERE endpoint_id = id) IS NULL
        ON CONFLICT DO NOTHING;
        -- More work changes nothing for a lane that is open.
        SELECT array_agg(endpoint_id),
            array_agg(endpoint_id) FILTER (WHERE NOT is_open OR endpoint_id = ANY (changed))
        INTO locked, stale
        FROM (
            SELECT endpoint_id, is_open FROM {schema}.outbox_lanes WHERE endpoint_id = ANY (woken)
            FOR UPDATE SKIP LOCKED) lanes;
        DELETE FROM {schema}.outbox_wakes
        WHERE ctid = ANY (wakes) AND (endpoint_id IN (SELECT unnest(locked))) IS TRUE;
        IF swept_to = ANY (locked) THEN
            PERFORM {schema}.outbox_sweep(swept_to, most - 1);
        END IF;
    END IF;
    IF cardinality(ripe || stale) > 0 THEN
        PERFORM {schema}.outbox_review(ripe || stale, false, NULL, NULL);
    END IF;
    RETURN cardinality(ripe) = most OR cardinality(wakes) >= most OR swept_to IS NOT NULL
        OR cardinality(locked) IS DISTINCT FROM cardinality(woken);
END $$;

-- Up to `most` tenants that have an open lane of this standing, in order from the one after `after`
-- and round to it. It jumps through the index from one tenant to the next.
CREATE OR REPLACE FUNCTION {schema}.outbox_open_tenants(
    of_standing smallint, after text, most bigint, full_tenants text[], full_endpoints text[]
) RETURNS text[] {function_settings} AS $$
DECLARE
    tenants text[] := '{}';
    place text COLLATE "C" := after;
    has_wrapped boolean := false;
BEGIN
    WHILE cardinality(tenants) < most LOOP
        IF place IS NULL THEN
            SELECT tenant INTO place FROM {schema}.outbox_lanes
            WHERE is_open AND standing = of_standing ORDER BY tenant LIMIT 1;
        ELSE
            SELECT tenant INTO place FROM {schema}.outbox_lanes
            WHERE is_open AND standing = of_standing AND tenant > place ORDER BY tenant LIMIT 1;
        END IF;
        EXIT WHEN has_wrapped AND (place IS NULL OR place > after);
        IF place IS NULL THEN
            has_wrapped := true;
        ELSIF place <> ALL (full_tenants) AND (full_endpoints = '{}' OR EXISTS (
            SELECT FROM {schema}.outbox_lanes
            WHERE is_open AND standing = of_standing AND tenant = place
                AND endpoint_id NOT IN (SELECT unnest(full_endpoints))))
        THEN
            tenants := tenants || place;
        END IF;
    END LOOP;
    RETURN tenants;
END $$;

-- Answers a `DueRequest`. The first three arrays have an element for each page, and the next two
-- name the tenants that each page leaves out. The last row has no endpoint, and tells the rest.
CREATE OR REPLACE FUNCTION {schema}.outbox_find_lanes(
    standings smallint[], afters text[], limits bigint[], full_standings smallint[],
    full_tenants text[], full_endpoints text[], count_up_to bigint
) RETURNS TABLE (
    endpoint text, of_tenant text, of_standing smallint, due bigint, wait bigint,
    is_incomplete boolean
) {function_settings} SET enable_sort = off AS $$
DECLARE
    -- If a crash undoes this search, the next one finds the same wakes.
    flush text := set_config('synchronous_commit', 'off', true);
    is_unfinished boolean := {schema}.outbox_catch_up(clock_timestamp());
    moment timestamptz := clock_timestamp();
    tenants text[];
    hollow text[];
BEGIN
    FOR i IN 1..cardinality(standings) LOOP
        of_standing := standings[i];
        CONTINUE WHEN NOT EXISTS (
            SELECT FROM {schema}.outbox_lanes WHERE is_open AND standing = of_standing);
        tenants := {schema}.outbox_open_tenants(of_standing, afters[i], limits[i], ARRAY(
            SELECT name FROM unnest(full_standings, full_tenants) listed (standing, name)
            WHERE standing = of_standing), full_endpoints);
        FOR endpoint, of_tenant, due IN
            SELECT lane.endpoint_id, own, (
                SELECT count(*) FROM (
                    SELECT FROM {schema}.outbox_queue
                    WHERE endpoint_id = lane.endpoint_id AND step > 0 AND due_at <= moment
                    ORDER BY due_at
                    LIMIT CASE WHEN (SELECT ordered FROM {schema}.endpoints WHERE id = lane.endpoint_id)
                        THEN 1 ELSE count_up_to END) counted)
            FROM unnest(tenants) own, LATERAL (
                SELECT endpoint_id FROM {schema}.outbox_lanes
                WHERE is_open AND standing = of_standing AND tenant = own
                    AND endpoint_id NOT IN (SELECT unnest(full_endpoints))
                ORDER BY opens_at LIMIT (limits[i] - 1) / cardinality(tenants) + 1) lane
        LOOP
            IF due > 0 THEN
                RETURN NEXT;
            ELSE
                hollow := hollow || endpoint;
            END IF;
        END LOOP;
    END LOOP;

    -- Their deliveries were skipped, erased or settled by a late holder since they opened.
    IF hollow IS NOT NULL THEN
        is_unfinished := true;
        PERFORM {schema}.outbox_review(ARRAY(
            SELECT endpoint_id FROM {schema}.outbox_lanes WHERE endpoint_id = ANY (hollow)
            FOR UPDATE SKIP LOCKED), false, NULL, NULL);
    END IF;
    endpoint := NULL;
    wait := CASE WHEN is_unfinished THEN 0 ELSE (
        SELECT (extract(epoch FROM opens_at - moment) * 1000000)::bigint FROM {schema}.outbox_lanes
        WHERE NOT is_open AND opens_at IS NOT NULL ORDER BY opens_at LIMIT 1) END;
    is_incomplete := (wait <= 0) IS TRUE
        OR EXISTS (SELECT FROM {schema}.outbox_lanes WHERE is_throttled);
    RETURN NEXT;
END $$;
