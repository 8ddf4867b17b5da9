-- Removes pgmind. The roles and the other extensions stay, as others may use them.

do $$
declare
    own_names name[];
    dependents text;
begin
    if to_regclass('pgmind._install') is null then
        return;
    end if;
    lock table pgmind._agent;  -- first, as in every public function, so that new calls wait without other locks
    lock table pgmind._space, pgmind._memory;
    if not current_setting('pgmind.drop_memories')::boolean and exists (select 1 from pgmind._memory) then
        perform pgmind._raise_error('invalid', 'the database holds memories, which uninstalling would destroy',
            'Take a backup first. To destroy them, pass --drop-memories (in alembic, drop_memories=True).');
    end if;

    select public_names into own_names from pgmind._install;
    select string_agg(distinct pg_describe_object(d.classid, d.objid, d.objsubid), '; ') into dependents
    from pg_depend as d
    cross join pg_identify_object(d.classid, d.objid, 0) as o
    where d.deptype = 'n' and case
        when d.refclassid = 'pg_namespace'::regclass then d.refobjid = 'pgmind'::regnamespace and (
            o.type = 'extension'
            or o.type in ('table', 'view', 'materialized view', 'function', 'procedure') and o.identity !~ '^pgmind\._'
            and substring(o.identity from '^pgmind\."?(\w+)') <> all(own_names)
        )
        when (pg_identify_object(d.refclassid, d.refobjid, 0)).schema = 'pgmind'
            then coalesce(o.schema, (pg_identify_object_as_address(d.classid, d.objid, 0)).object_names[1])
                <> 'pgmind'
    end;
    if dependents is not null then
        perform pgmind._raise_error('invalid', 'other objects depend on pgmind: ' || dependents,
            'Drop or move them first.');
    end if;

    if (select 'optional/cron' = any(layers) from pgmind._install) and to_regnamespace('cron') is not null then
        if has_schema_privilege('cron', 'usage') then
            perform cron.unschedule(jobid) from cron.job where jobname in ('pgmind', 'pgmind-history');
        end if;
    end if;
    drop extension if exists pgmind cascade;
    drop schema if exists pgmind cascade;
end
$$;
