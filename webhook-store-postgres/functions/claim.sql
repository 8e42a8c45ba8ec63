-- Claims a key that is free or has expired. Returns whether the caller holds it, and if not,
-- whether it is done. With no token the key is claimed as done straight away, which is how
-- `claim_in` uses it.
CREATE OR REPLACE FUNCTION {schema}.dedup_claim_key(
    wanted bytea, claim_token bytea, duration bigint, OUT is_claimed boolean, OUT is_done boolean
) {function_settings} AS $$
DECLARE
    moment timestamptz := clock_timestamp();
BEGIN
    LOOP
        -- A duplicate is answered by this read alone, whereas the upsert below would lock the row.
        -- If another caller takes the key between the two, neither finds a row, and the loop reads
        -- again.
        SELECT (token = claim_token AND NOT done) IS TRUE, done INTO is_claimed, is_done
        FROM {schema}.dedup_keys WHERE key = wanted AND expires_at > moment;
        EXIT WHEN FOUND;

        INSERT INTO {schema}.dedup_keys AS taken (key, token, done, expires_at)
        VALUES (wanted, claim_token, claim_token IS NULL, moment + {schema}.microseconds(duration))
        ON CONFLICT (key) DO UPDATE SET token = excluded.token, done = excluded.done,
            expires_at = clock_timestamp() + {schema}.microseconds(duration)
        WHERE taken.expires_at <= moment
        RETURNING true, false INTO is_claimed, is_done;
        EXIT WHEN FOUND;
    END LOOP;
    IF is_done THEN
        PERFORM {schema}.await_standby();
    END IF;
END $$;

-- Whether an event has one of these keys. A yes lets the caller acknowledge a duplicate, so it
-- waits for the standby.
CREATE OR REPLACE FUNCTION {schema}.inbox_has(keys bytea[])
RETURNS boolean {function_settings} AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM {schema}.inbox_events WHERE key = ANY (keys)) THEN
        RETURN false;
    END IF;
    PERFORM {schema}.await_standby();
    RETURN true;
END $$;
