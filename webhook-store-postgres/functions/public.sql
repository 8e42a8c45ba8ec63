-- `publish` and `claim` are the store's public functions. Their names, arguments and meanings stay
-- the same in every release. They run with their owner's rights, so that a caller needs no right to
-- any table, and only roles that were granted them can call them (see `migrations/grants.sql`).

-- Repeats `Key::digest`. The test `sql_and_the_library_share_their_keys` holds the two together.
CREATE OR REPLACE FUNCTION {schema}.key_digest(VARIADIC parts text[]) RETURNS bytea
LANGUAGE sql STABLE AS $$
    SELECT sha256(string_agg(int8send(octet_length(bytes)::bigint) || bytes, '' ORDER BY place))
    FROM unnest('webhook-kit/key/1'::text || parts) WITH ORDINALITY given (part, place),
        convert_to(part, 'UTF8') bytes
$$;

-- Raises the error for an argument that is not allowed. It does not quote the value.
CREATE OR REPLACE FUNCTION {schema}.require_argument(is_good boolean, argument text, rule text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF is_good IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = format('`%s` %s', argument, rule);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION {schema}.publish(
    type text, payload text, tenant text DEFAULT NULL, id text DEFAULT NULL,
    channels text[] DEFAULT NULL, content_type text DEFAULT NULL, traceparent text DEFAULT NULL
) RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    token bytea := uuid_send(gen_random_uuid());
    bytes bytea := convert_to(payload, 'UTF8');
    first_type text;
BEGIN
    channels := ARRAY(SELECT DISTINCT btrim(name, E' \t\r\n') COLLATE "C" FROM unnest(channels) name ORDER BY 1);
    content_type := btrim(coalesce(content_type, 'application/json'), E' \t\r\n');
    PERFORM
        {schema}.require_argument(
            octet_length(convert_to(type, 'UTF8')) BETWEEN 1 AND 255 AND type COLLATE "C"
                !~ E'[\\x01-\\x20\\x7f-\\xa0\\u1680\\u2000-\\u200a\\u2028\\u2029\\u202f\\u205f\\u3000]',
            'type', 'must be 1 to 255 bytes with no white space or control characters'),
        {schema}.require_argument(type <> 'webhook.test', 'type', 'cannot be webhook.test'),
        {schema}.require_argument(
            octet_length(bytes) <= 5 << 20, 'payload', 'must be text of at most 5 MiB'),
        {schema}.require_argument(
            tenant IS NULL OR octet_length(convert_to(tenant, 'UTF8')) BETWEEN 1 AND 255
                AND tenant COLLATE "C" !~ E'[\\x01-\\x1f\\x7f-\\x9f]',
            'tenant', 'must be null, or 1 to 255 bytes with no control characters'),
        {schema}.require_argument(
            id IS NULL OR id COLLATE "C" ~ '^[A-Za-z0-9_-]{1,128}$',
            'id', 'must be null, or 1 to 128 ASCII letters, digits, _ or -'),
        {schema}.require_argument(
            cardinality(channels) <= 16 AND NOT EXISTS (
                SELECT FROM unnest(channels) name
                WHERE (name COLLATE "C" ~ '^[A-Za-z0-9_.:/+@-]{1,128}$') IS NOT TRUE),
            'channels', 'must be at most 16, each 1 to 128 ASCII letters, digits or any of _-.:/+@'),
        {schema}.require_argument(
            content_type COLLATE "C" ~ '^[ -~]{1,255}$',
            'content_type', 'must be 1 to 255 printable ASCII bytes'),
        {schema}.require_argument(
            traceparent IS NULL
                OR traceparent COLLATE "C" ~ '^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$',
            'traceparent', 'must be null, or the value of a W3C traceparent header');

    tenant := coalesce(tenant, '');
    -- As in the library, an id starts with the time, which keeps its index's inserts together.
    id := coalesce(id, 'msg_'
        || lpad(to_hex((extract(epoch FROM clock_timestamp()) * 1000)::bigint), 12, '0')
        || right(encode(token, 'hex'), 20));
    SELECT stored_type INTO first_type FROM {schema}.outbox_publish_events(
        ARRAY[{schema}.key_digest('published', tenant, id)], ARRAY[token], ARRAY[tenant], ARRAY[id],
        ARRAY[type], ARRAY[false], ARRAY[NULL::text], ARRAY[content_type], ARRAY[bytes],
        ARRAY[nullif(json_strip_nulls(json_build_object(
            'trace', traceparent, 'channels', nullif(channels, '{}')))::text, '{}')],
        ARRAY[array_to_string(channels, ',')], false, true);
    IF first_type <> type THEN
        RAISE unique_violation USING
            MESSAGE = '`id` was already published with another type; give this event an id of its own';
    END IF;
    RETURN id;
END $$;

CREATE OR REPLACE FUNCTION {schema}.claim(key text, retention interval DEFAULT '100 days')
RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    answer record;
BEGIN
    PERFORM
        -- A header that is missing often reads as empty, and would make all events one.
        {schema}.require_argument(key <> '', 'key', 'cannot be null or empty'),
        {schema}.require_argument(
            retention BETWEEN '1 millisecond' AND '100 years',
            'retention', 'must be from 1 millisecond to 100 years');
    answer := {schema}.dedup_claim_key(
        {schema}.key_digest('custom', key), NULL, (extract(epoch FROM retention) * 1000000)::bigint);
    IF NOT (answer.is_claimed OR answer.is_done) THEN
        RAISE lock_not_available USING
            MESSAGE = '`key` is held by work that may yet fail; roll back, and try again later';
    END IF;
    RETURN answer.is_claimed;
END $$;
