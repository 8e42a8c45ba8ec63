-- These repeat `RateLimit` to save a round trip. The conformance cases of rate limits hold the two
-- together. Each answers null for a lane that has no limit.

CREATE OR REPLACE FUNCTION {schema}.rate_cost(rate integer, calls bigint)
RETURNS interval LANGUAGE sql IMMUTABLE AS $$
    SELECT (calls * 1000000 + rate - 1) / rate * interval '1 microsecond'
$$;

CREATE OR REPLACE FUNCTION {schema}.rate_spend(
    rate integer, spent_until timestamptz, moment timestamptz, calls bigint
) RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT greatest(spent_until, moment - {schema}.rate_cost(rate, (rate + 1) / 2))
        + {schema}.rate_cost(rate, calls)
$$;

-- It is negative if the clock has gone back.
CREATE OR REPLACE FUNCTION {schema}.rate_allowance(
    rate integer, spent_until timestamptz, moment timestamptz
) RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT (extract(epoch FROM moment - {schema}.rate_spend(rate, spent_until, moment, 0))
        * 1000000)::bigint * rate / 1000000
$$;

CREATE OR REPLACE FUNCTION {schema}.rate_opens_at(rate integer, spent_until timestamptz)
RETURNS timestamptz LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN rate IS NOT NULL
        THEN spent_until + greatest({schema}.rate_cost(rate, 1), interval '25 milliseconds') END
$$;
