-- Gives new tables, sequences and functions the owner and the grants of the first ones, so that a role that
-- could use the store before a migration can use it afterwards.
DECLARE
    statement text;
BEGIN
    FOR statement IN
        WITH ours (kind, name, owner, model_owner, model_grants, is_public) AS (
            SELECT 'TABLE', it.oid::regclass::text, it.relowner, model.relowner, model.relacl, false
            FROM pg_catalog.pg_class it, pg_catalog.pg_class model
            WHERE model.oid = '{schema}.inbox_events'::regclass
                AND it.relnamespace = model.relnamespace AND it.relname IN ({new_tables})
            UNION ALL
            -- A sequence follows its table's owner by itself.
            SELECT 'SEQUENCE', '{schema}.outbox_wakes_id_seq', relowner, relowner, relacl, false
            FROM pg_catalog.pg_class WHERE oid = '{schema}.inbox_events_sequence_seq'::regclass
            UNION ALL
            SELECT 'FUNCTION', it.oid::regprocedure::text, it.proowner, model.proowner, model.proacl,
                it.prosecdef
            FROM pg_catalog.pg_proc it, pg_catalog.pg_proc model
            WHERE model.oid = '{schema}.microseconds(bigint)'::regprocedure
                AND it.pronamespace = model.pronamespace AND it.proname IN ({function_names})
        )
        SELECT format('ALTER %s %s OWNER TO %s', kind, name, model_owner::regrole)
        FROM ours WHERE owner <> model_owner
        UNION ALL
        SELECT format('GRANT %s ON %s %s TO %s', privilege_type, kind, name,
            CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM ours, aclexplode(model_grants) WHERE grantee <> model_owner AND NOT is_public
    LOOP
        EXECUTE statement;
    END LOOP;

    -- The public functions run with their owner's rights. So of all roles, only those that can write
    -- the same table anyway may call each.
    REVOKE ALL ON FUNCTION {schema}.publish, {schema}.claim FROM PUBLIC;
    FOR statement IN
        SELECT format('GRANT EXECUTE ON FUNCTION {schema}.%s TO %s', name,
                      CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM (VALUES ('publish', '{schema}.outbox_events'), ('claim', '{schema}.dedup_keys'))
                 written (name, relation),
             pg_catalog.pg_class model, aclexplode(model.relacl)
        WHERE model.oid = relation::regclass AND privilege_type = 'INSERT'
    LOOP
        EXECUTE statement;
    END LOOP;
END;
