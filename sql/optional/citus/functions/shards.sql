-- The code that runs on workers: for each shard, a schema with a copy of every function that reads or writes a table.

-- The build's analysis of the core: a row for each function and view that depends on a table or on the caller.
create or replace function pgmind._list_generated_code()
returns table (
    name text,
    layer text,  -- the optional layer that defines it; null in the core
    shard_definition text,  -- null if no worker calls it
    target_spaces text,  -- if the coordinator relays it, the expression that gives the spaces to call it in
    spaces_parameter text  -- if it can read several spaces, the parameter that lists them
)
language sql immutable as $generated$
-- generate: citus
$generated$;

-- `pattern` is a format string for each column's name and type.
create or replace function pgmind._format_columns(relation regclass, pattern text) returns text
language sql stable as $$
    select string_agg(format(pattern, a.attname, format_type(a.atttypid, a.atttypmod)), ', ' order by a.attnum)
    from pg_attribute as a
    where a.attrelid = relation and a.attnum > 0 and not a.attisdropped
$$;

-- _scan_hnsw doesn't exist at build time: _create_hnsw generates it for each model.
create or replace function pgmind._build_hnsw_scan_template() returns text
language sql stable as $$
    select replace(
        replace(pg_get_functiondef('pgmind._scan_hnsw'::regproc), 'pgmind._scan_hnsw(', 'pgmind_shard._scan_hnsw('),
        'from pgmind._vector ', 'from pgmind_shard._vector() '
    )
$$;

-- The script that creates one shard's code in the schema pgmind_shard. <<table>> stands for that table's shard id.
create or replace function pgmind._build_shard_template() returns text
language sql stable as $$
    select concat_ws(
        E';\n',
        'create schema pgmind_shard',
        'create type pgmind_shard._identity as '
        || ltrim(pg_get_function_result('pgmind._identify_caller'::regproc), 'TABLE'),

        -- The first step of a relayed call. Applies the public functions' planner settings, and then the caller's.
        format(
            $ddl$
            create function pgmind_shard._apply_settings(settings text[]) returns boolean language sql as $body$
                select count(set_config(split_part(s, '=', 1), substr(s, strpos(s, '=') + 1), true)) > 0
                from unnest(%L || settings) as s
            $body$
            $ddl$,
            (select proconfig from pg_proc where oid = 'pgmind.store_many'::regproc)
        ),

        $ddl$
        create function pgmind_shard._execute(command text) returns void
        language plpgsql as 'begin execute command; end'
        $ddl$,

        -- A materialized view is empty on a cluster, so its readers count on demand.
        (
            select string_agg(format(
                'create function pgmind_shard.%I() returns table (%s) language sql stable as %L',
                relname, pgmind._format_columns(oid, '%I %s'),
                format('select %s where false', pgmind._format_columns(oid, 'null::%2$s'))
            ), E';\n')
            from pg_class where relnamespace = 'pgmind'::regnamespace and relkind = 'm'
        ),
        (
            select string_agg(g.shard_definition, E';\n') from pgmind._list_generated_code() as g
            where g.layer is null or g.layer in (select unnest(layers) from pgmind._install)
        ),
        pgmind._build_hnsw_scan_template()
    )
$$;

create or replace function pgmind._execute_for_each_shard(template text) returns void
language plpgsql set search_path = pg_catalog set check_function_bodies = off as $$
declare
    shard record;
    colocated record;
    script text;
begin
    -- Parameter lists name pgvector's types without a schema.
    perform set_config('search_path', 'pg_catalog, ' || extnamespace::regnamespace, true)
    from pg_extension where extname = 'vector';

    for shard in select shardid, shardminvalue from pg_dist_shard where logicalrelid = 'pgmind._space'::regclass loop
        script := replace(template, 'pgmind_shard', 'pgmind_shard_' || shard.shardid);
        for colocated in
            select c.relname, s.shardid
            from pg_dist_shard as s
            inner join pg_class as c on c.oid = s.logicalrelid
            where c.relnamespace = 'pgmind'::regnamespace
                and (s.shardminvalue = shard.shardminvalue or s.shardminvalue is null)  -- null for a reference table
        loop
            script := replace(script, format('<<%s>>', colocated.relname), colocated.shardid::text);
        end loop;
        execute script;
    end loop;
end
$$;
