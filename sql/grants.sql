-- Runs last in every install and upgrade: vector indexes, planner settings, ownership, privileges, materialized views.

do $$
declare
    model pgmind._model;
begin
    select * into model from pgmind._model where is_current;  -- a separate statement, so that the call runs locally
    perform pgmind._create_hnsw(model);
end
$$;

-- Every query is written for one index plan. A session caches its first plan, which may date from when the tables
-- were empty, and replanning costs more than executing. So the public functions fix the planner settings.
do $$
declare
    signature regprocedure;
begin
    for signature in
        select oid from pg_proc
        where pronamespace = 'pgmind'::regnamespace and prosecdef and proname not in ('whoami', 'login')
    loop
        execute format(
            'alter function %s set plan_cache_mode = force_generic_plan set enable_seqscan = off '
            'set enable_bitmapscan = off set jit = off set max_parallel_workers_per_gather = 0',
            signature
        );
    end loop;
end
$$;

do $$
declare
    owner constant regrole := (select relowner from pg_class where oid = 'pgmind._install'::regclass);
    previous_names constant name[] := (select public_names from pgmind._install);
    item record;
begin
    for item in
        select
            o.type, o.identity,
            o.identity !~ '^pgmind\._' and obj_description(d.objid, d.classid::regclass::name) is null
            and substring(o.identity from '^pgmind\."?(\w+)') = any(previous_names) as is_stale
        from pg_depend as d
        cross join pg_identify_object(d.classid, d.objid, 0) as o
        where d.refclassid = 'pg_namespace'::regclass and d.refobjid = 'pgmind'::regnamespace
            and (o.type in ('function', 'procedure', 'aggregate', 'view', 'materialized view', 'type')
                or o.type = 'table' and o.identity ~ '^pgmind\._')
    loop
        if item.is_stale then  -- upgrade/clear.sql kept it for a dependent object, which the drop's error names
            execute format('drop %s %s', item.type, item.identity);
        elsif owner <> to_regrole(quote_ident(current_user)) then  -- definers must not run as the upgrading role
            execute format('alter %s %s owner to %s', item.type, item.identity, owner);
        end if;
    end loop;
    update pgmind._install set public_names = array(select pgmind._list_public_names() order by 1) where only_row;
end
$$;

revoke all on all routines in schema pgmind from public;

/*
A public function's or view's comment decides who may use it:

    contains "For the owner."    only the schema's owner, as does a missing comment
    contains "For admins."       pgmind_admin
    any other comment            pgmind_admin and pgmind_agent
*/
do $$
declare
    role_name name;
    item record;
begin
    foreach role_name in array '{pgmind_agent,pgmind_admin}'::name[] loop
        begin
            if to_regrole(role_name) is null then
                execute format('create role %I nologin', role_name);
            end if;
        exception
            when unique_violation or duplicate_object then null;  -- another database's install created it first
            when insufficient_privilege then
                raise notice 'pgmind: % may not create the role %, so only the owner has access',
                    current_user, role_name;
                continue;
        end;

        execute format('grant usage on schema pgmind to %I', role_name);
        for item in
            select
                proname as name, 'execute on function ' || oid::regprocedure as privilege,
                obj_description(oid, 'pg_proc') as description
            from pg_proc where pronamespace = 'pgmind'::regnamespace
            union all
            select relname, 'select on ' || oid::regclass, obj_description(oid, 'pg_class')
            from pg_class where relnamespace = 'pgmind'::regnamespace and relkind = 'v'
        loop
            continue when starts_with(item.name, '_') or item.description is null
                or item.description ~ 'For\s+the\s+owner\.'
                or item.description ~ 'For\s+admins\.' and role_name = 'pgmind_agent';
            execute format('grant %s to %I', item.privilege, role_name);
        end loop;
    end loop;

    -- Restores the users' own grants, which upgrade/clear.sql saved before it dropped the objects.
    for item in
        select g.*, case when to_regclass('pgmind.' || g.name) is null then 'routine' else 'table' end as kind
        from jsonb_to_recordset(nullif(current_setting('pgmind.granted', true), '')::jsonb)
            as g (name name, grantee oid, is_grantable boolean)
        where g.name in (select pgmind._list_public_names())
    loop
        execute format(
            'grant %s on %s pgmind.%I to %s %s', case item.kind when 'table' then 'select' else 'execute' end,
            item.kind, item.name, item.grantee::regrole, case when item.is_grantable then 'with grant option' end
        );
    end loop;
end
$$;

do $$
declare
    view_name regclass;
begin
    -- The views start empty and maintain fills them: an upgrade blocks all callers, so it scans no space.
    perform set_config('pgmind.installing', 'on', true);
    for view_name in
        select oid from pg_class where relnamespace = 'pgmind'::regnamespace and not relispopulated order by oid
    loop
        execute format('refresh materialized view %s', view_name);
    end loop;
    perform set_config('pgmind.installing', '', true);
    update pgmind._maintenance set refreshed_at = null where only_row;
    perform set_config('search_path', current_setting('pgmind.caller_search_path'), true);
end
$$;

reset check_function_bodies;
