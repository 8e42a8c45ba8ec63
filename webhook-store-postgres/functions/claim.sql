-- Answers whether the key is the caller's, and if not, whether it is done. Without a token, a
-- free key is claimed as done.
CREATE OR REPLACE FUNCTION {schema}.dedup_claim_key(
    wanted bytea, claim_token bytea, duration bigint, OUT is_claimed boolean, OUT is_done boolean
) {function_settings} AS $$
DECLARE
    moment timestamptz := clock_timestamp();
BEGIN
    LOOP
        -- Reading first spares a duplicate the row's lock.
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

CREATE OR REPLACE FUNCTION {schema}.inbox_has(keys bytea[])
RETURNS boolean {function_settings} AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM {schema}.inbox_events WHERE key = ANY (keys)) THEN
        RETURN false;
    END IF;
    PERFORM {schema}.await_standby();
    RETURN true;
END $$;
