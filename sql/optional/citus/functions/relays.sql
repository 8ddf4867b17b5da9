-- The code that runs on the coordinator. A relay checks the key, and calls the shard code on the space's worker.

-- A space name that hashes to each shard, in a fixed order, so that two callers who visit them all don't deadlock.
create or replace function pgmind._list_shard_keys() returns text[]
language sql stable as $$
    select array(
        select min(n)::text from generate_series(1, 10000) as n
        group by get_shard_id_for_distribution_column('pgmind._space', n::text)
        order by min(n)
    )
$$;

-- The query that evaluates `call` in a space's shard. Its count makes Citus route it to that shard's worker.
create or replace function pgmind._build_routed_query(in_space text, is_write boolean, call text, outputs text)
returns text
language plpgsql as $$
declare
    identity record;
begin
    select * into identity from pgmind._identify_caller();
    if not found then
        perform pgmind._authorize_caller(in_space, 'read');  -- raises the error for a missing key
    end if;
    in_space := coalesce(in_space, identity.space, nullif(current_setting('pgmind.space', true), ''), 'default');

    -- Citus treats the call as a read. A write of no rows gives it two-phase commit, and blocks a shard move.
    if is_write and not current_setting('transaction_read_only')::boolean then
        delete from pgmind._id_shift as s where s.space = in_space and s.node < 0;
    end if;

    return format(
        'select %1$s from (select pgmind_shard_%2$s._apply_settings(%3$L) as is_applied, count(*) '
        'from pgmind._id_shift where space = %4$L) as settings, '
        'lateral (select * from pgmind_shard_%2$s.%5$s as f where settings.is_applied offset 0) as f',
        outputs,
        get_shard_id_for_distribution_column('pgmind._space', in_space),
        array[
            'pgmind.key=relayed',  -- an invalid key, so that no code on the worker treats the caller as the owner
            'pgmind.caller=' || to_jsonb(identity)::text,
            'pgmind.calling_role=' || pgmind._get_calling_role(),
            'pgmind.space=' || in_space,
            'lock_timeout=' || current_setting('lock_timeout'),
            'work_mem=' || current_setting('work_mem')
        ],
        in_space,
        call
    );
end
$$;

-- Keeps the function's signature, privileges and comment. `body` can call the previous one in pgmind_original.
create or replace function pgmind._replace_body(target regprocedure, body text) returns void
language plpgsql as $$
declare
    p constant pg_proc := (select f from pg_proc as f where f.oid = target);
    definition constant text := pg_get_functiondef(target);
begin
    if strpos(body, 'pgmind_original.') > 0 then
        execute 'create function pgmind_original' || substr(definition, strpos(definition, '.'));
    end if;
    execute format(
        'create or replace function pgmind.%I(%s) returns %s language sql %s %s %s as %L',
        p.proname, pg_get_function_arguments(target), pg_get_function_result(target),
        case when p.prosecdef then 'security definer' end, 'rows ' || nullif(p.prorows, 0),
        'set search_path = pg_catalog, pg_temp', body
    );
end
$$;

-- The loop is in a second function, as PL/pgSQL forbids a parameter and a result column of the same name.
create or replace function pgmind._create_relay(target regprocedure, target_spaces text, spaces_parameter text)
returns void
language plpgsql as $$
declare
    p constant pg_proc := (select f from pg_proc as f where f.oid = target);
    arguments constant text := (select string_agg('$' || n, ', ') from generate_series(1, p.pronargs) as n);
    call constant text := format('%I(%s)', p.proname, arguments);
    is_void constant boolean := p.prorettype = 'void'::regtype;
    result_type constant text := coalesce(
        (
            select 'table (' || string_agg(format('%I %s', a.name, a.type_id::regtype), ', ') || ')'
            from unnest(p.proargnames, p.proallargtypes, p.proargmodes) as a (name, type_id, mode)
            where a.mode in ('o', 'b', 't')
        ),
        'setof ' || case when is_void then 'text' else p.prorettype::regtype::text end
    );
begin
    execute format(
        'create function pgmind_cluster.%I(%s) returns %s language plpgsql as %L',
        p.proname, oidvectortypes(p.proargtypes), result_type,
        format(
            'declare in_space text; begin foreach in_space in array %s loop '
            'return query execute pgmind._build_routed_query(in_space, %L, %L, %L) %s; end loop; end',
            target_spaces, p.provolatile = 'v', call, case when is_void then 'f::text' else 'f.*' end,
            'using ' || case when target_spaces = '$1' then 'array[in_space]' || substr(arguments, 3) else arguments end
        )
    );
    perform pgmind._replace_body(target, case
        when spaces_parameter is null then 'select * from pgmind_cluster.' || call
        else format(
            'select * from pgmind_cluster.%1$s where %2$s is null '
            'union all select * from pgmind_original.%1$s where %2$s is not null',
            call, spaces_parameter
        )
    end);
end
$$;

-- The spaces in which a public view may have rows for the caller. A forgotten space keeps its agents and audit log.
create or replace function pgmind._list_view_spaces(view_name text) returns text[]
language plpgsql as $$
declare
    identity record;
begin
    select * into identity from pgmind._identify_caller();
    if not found then
        return '{}';
    elsif not identity.is_admin then
        return array(
            select identity.space
            union
            select unnest(pgmind._list_read_spaces(identity.space, identity.agent_id))
        );
    elsif view_name = 'agents' then
        return array(select distinct a.space from pgmind._agent as a);
    elsif view_name = 'audit_log' then
        return array(select distinct a.space from pgmind._audit as a);
    end if;
    return array(select s.space from pgmind._space as s);
end
$$;

-- Citus would evaluate a view's access check on the workers. So the view reads one space at a time through a relay, and
-- a filter on `space` skips the others.
create or replace function pgmind._create_view_relay(target regclass) returns void
language plpgsql as $$
begin
    execute format(
        $ddl$
        create function pgmind_cluster.%1$I(text) returns table (%2$s)
        language plpgsql security definer set search_path = pg_catalog, pg_temp as $relay$
        begin
            return query execute pgmind._build_routed_query($1, false, '%1$I($1)', 'f.*') using $1;
        end
        $relay$;

        create or replace view %3$s with (security_barrier) as
        select s.space collate "C" as space, %4$s
        from unnest(pgmind_cluster.list_view_spaces(%1$L)) as s (space)
        cross join pgmind_cluster.%1$I(s.space) as r;
        $ddl$,
        (select relname from pg_class where oid = target),
        pgmind._format_columns(target, '%I %s'),
        target,
        (
            select string_agg(
                format('r.%I%s', a.attname, ' collate ' || nullif(a.attcollation, 0)::regcollation), ', '
                order by a.attnum
            )
            from pg_attribute as a
            where a.attrelid = target and a.attname <> 'space'
        )
    );
end
$$;

-- A dump has the relays but no shards, until detach.sql converts it. pg_class is read with the same snapshot as
-- pg_dist_partition, so that a snapshot from before distribute passes.
create or replace function pgmind._check_not_restored() returns void
language plpgsql stable as $$
begin
    if not pgmind._is_distributed()
        and exists (select from pg_class where relname = '_id_shift' and relnamespace = 'pgmind'::regnamespace)
    then
        perform pgmind._raise_error('version', 'this database was restored from a distributed one, and has no shards',
            'Run "pgmind upgrade --reapply", which makes it a single-server database with every row.');
    end if;
end
$$;

-- What differs on the coordinator, apart from relays.
create or replace function pgmind._override_core_functions() returns void
language sql as $$
    select
        pgmind._replace_body('pgmind._identify_caller'::regproc, $body$
            select pgmind._check_not_restored();
            select * from pgmind_original._identify_caller()
        $body$),
        pgmind._replace_body('pgmind._create_hnsw'::regproc, $body$
            select pgmind_original._create_hnsw($1);
            select pgmind._execute_for_each_shard(pgmind._build_hnsw_scan_template())
        $body$),
        pgmind._replace_body('pgmind._restore_hnsw'::regproc, $body$
            select pgmind._create_hnsw(m) from pgmind._get_current_model() as m where not pgmind._has_hnsw(m);
            select null::jsonb
        $body$),
        pgmind._replace_body('pgmind._prepare_index_build'::regproc, 'select null::text where false'),
        pgmind._replace_body('pgmind._refresh_views'::regproc, 'select null::jsonb')
$$;

create or replace function pgmind._create_relays() returns void
language plpgsql as $$
declare
    item record;
begin
    execute format(
        'create function pgmind_cluster.list_shard_keys() returns text[] language sql immutable as %L',
        format('select %L::text[]', pgmind._list_shard_keys())
    );
    create function pgmind_cluster.list_view_spaces(text) returns text[]
    language sql security definer set search_path = pg_catalog, pg_temp as 'select pgmind._list_view_spaces($1)';

    for item in
        select distinct p.oid, g.target_spaces, g.spaces_parameter
        from pgmind._list_generated_code() as g
        inner join pg_proc as p on p.proname = g.name and p.pronamespace = 'pgmind'::regnamespace
        where g.target_spaces is not null
    loop
        perform pgmind._create_relay(item.oid, item.target_spaces, item.spaces_parameter);
    end loop;
    for item in
        select oid from pg_class
        where relnamespace = 'pgmind'::regnamespace and relkind = 'v' and not starts_with(relname, '_')
    loop
        perform pgmind._create_view_relay(item.oid);
    end loop;
    perform pgmind._override_core_functions();

    -- Citus can't make generic plans, and doesn't see the tables of an inlined function; any setting prevents inlining.
    -- With one connection per worker, a call sees what its transaction wrote to reference tables. Arguments are sent
    -- as text, in formats that must not depend on the session.
    for item in
        select oid::regprocedure as signature, prosecdef from pg_proc
        where pronamespace in ('pgmind'::regnamespace, 'pgmind_original'::regnamespace) and prokind = 'f'
            and (prosecdef or proretset and proname in (select name from pgmind._list_generated_code()))
    loop
        execute format('alter function %s set plan_cache_mode = auto', item.signature);
        if item.prosecdef then
            execute format('alter function %s set citus.multi_shard_modify_mode = sequential', item.signature);
            execute format('alter function %s set datestyle = iso', item.signature);
            execute format('alter function %s set extra_float_digits = 1', item.signature);
        end if;
    end loop;
end
$$;
