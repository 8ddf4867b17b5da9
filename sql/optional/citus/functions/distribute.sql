/*
pgmind on Citus.

A call runs many small statements, of which Citus can't plan some and would replan the others every time. So Citus plans
only the call itself. Each shard has a copy of the functions that names its own tables (shards.sql), and on the
coordinator a function becomes a relay to the copy that holds its space (relays.sql). pgmind.install.citus generates
the copies and chooses the relays at build time. Every node has all the copies, so Citus can move any shard.
*/

create or replace function pgmind._is_distributed() returns boolean
language plpgsql stable as $$
begin
    if to_regclass('pg_catalog.pg_dist_partition') is null then
        return false;
    end if;
    return exists (
        select from pg_catalog.pg_dist_partition where logicalrelid = 'pgmind._space'::regclass and partmethod = 'h'
    );
end
$$;

create or replace function pgmind._check_cluster(shards int) returns void
language plpgsql as $$
begin
    if shards not between 1 and 256 then
        perform pgmind._raise_error('limit', format('shards is %s, and must be from 1 to 256', shards));
    elsif not exists (select from pg_extension where extname = 'citus') then
        perform pgmind._raise_error('invalid', 'this database has no Citus', 'Create the extension on every node.');
    elsif not citus_is_coordinator() or not exists (select from pg_dist_node where groupid = 0) then
        perform pgmind._raise_error('invalid', 'this is not a registered Citus coordinator',
            'Connect to the coordinator, and call citus_set_coordinator_host.');
    elsif not exists (select from citus_get_active_worker_nodes())
        or exists (select from pg_dist_node where groupid = 0 and shouldhaveshards)
    then
        perform pgmind._raise_error('invalid', 'shards must go to workers, and not to the coordinator',
            'Call citus_add_node, and turn the coordinator''s shouldhaveshards off with citus_set_node_property.');
    elsif exists (select from pg_extension where extname = 'pgmind') then
        perform pgmind._raise_error('invalid', 'pgmind was installed as an extension, which Citus can''t distribute',
            'Install it with "pgmind install" or its SQL script.');
    elsif exists (select from pg_class where relname = '_memory_pg_search') then
        perform pgmind._raise_error('invalid', 'the pg_search index can''t be distributed',
            'Run "pgmind paradedb off".');
    elsif (select count(*) from pgmind._model) > 1 then
        perform pgmind._raise_error('model', 'a change of model is under way', 'Let "pgmind reembed" finish first.');
    end if;
end
$$;

-- Agents draw their ids on the coordinator, below the workers' ranges (see _draw_id in worker.sql). After a restore,
-- the sequence is within those ranges, so it restarts just above the highest id below them.
create or replace function pgmind._rewind_ids() returns void
language plpgsql as $$
declare
    first_worker_id constant bigint := 1e12;
begin
    if (select last_value from pgmind._id) >= first_worker_id then
        execute format('alter sequence pgmind._id restart with %s', 1 + greatest(
            0,
            (select max(id) from pgmind._agent where id < first_worker_id),
            (select max(subject_id) from pgmind._audit where subject_id < first_worker_id),
            (select max(id) from pgmind._memory where id < first_worker_id),
            (select max(lineage) from pgmind._memory where lineage < first_worker_id)
        ));
    end if;
end
$$;

-- Tables with a space column are sharded by it. The others are reference tables, as is _agent: a key names no space.
create or replace function pgmind._distribute_tables(shard_count int) returns void
language plpgsql as $$
declare
    t record;
begin
    create table if not exists pgmind._id_shift (
        space text collate "C" primary key,
        node int not null,
        shift bigint not null  -- see _draw_id in worker.sql
    );

    for t in
        select
            c.oid::regclass as name, c.relpersistence, c.relname = '_space' as is_first,
            c.relname <> '_agent' and exists (
                select from pg_attribute as a where a.attrelid = c.oid and a.attname = 'space'
            ) as is_sharded
        from pg_class as c
        where c.relnamespace = 'pgmind'::regnamespace and c.relkind = 'r' and starts_with(c.relname, '_')
            and not exists (select from pg_dist_partition as p where p.logicalrelid = c.oid and p.colocationid <> 0)
            and not relation_is_a_known_shard(c.oid)
        order by is_first desc, c.relname <> '_memory', c.oid  -- referenced tables first
    loop
        if t.relpersistence = 'u' then  -- a shard moves by logical replication, which needs WAL and a row identity
            execute format('alter table %s set logged', t.name);
            execute format('alter table %s replica identity full', t.name);
        end if;

        if t.is_first then
            perform create_distributed_table(t.name, 'space', colocate_with => 'none', shard_count => shard_count);
        elsif t.is_sharded then
            perform create_distributed_table(t.name, 'space', colocate_with => 'pgmind._space');
        else
            perform create_reference_table(t.name);
        end if;
    end loop;

    -- Citus keeps the coordinator's copy of the rows, which forget would never delete.
    perform truncate_local_data_after_distributing_table(p.logicalrelid)
    from pg_dist_partition as p
    inner join pg_class as c on c.oid = p.logicalrelid
    where c.relnamespace = 'pgmind'::regnamespace;
end
$$;

-- Citus propagates only the dependencies of distributed objects, and a quoted function body records none.
create or replace function pgmind._distribute_definitions() returns void
language plpgsql as $$
declare
    f record;
begin
    execute format('create type pgmind_cluster.dependencies as (collated text collate pgmind._unicode, %s)', (
        select string_agg(format('%I %s', t.typname, t.oid::regtype), ', ')
        from pg_type as t
        left join pg_class as c on c.oid = t.typrelid
        where t.typnamespace = 'pgmind'::regnamespace and (t.typtype in ('d', 'e') or c.relkind in ('c', 'v'))
    ));
    for f in
        select p.oid, p.prokind from pg_proc as p
        where p.pronamespace = 'pgmind'::regnamespace
            and not exists (select from pg_dist_object as o where o.classid = p.tableoid and o.objid = p.oid)
    loop
        if f.prokind = 'a' then
            perform create_distributed_function(f.oid::regprocedure);
        else  -- create_distributed_function would check the body before its callees are there
            execute pg_get_functiondef(f.oid);
        end if;
    end loop;
end
$$;

-- Also the last step of an upgrade, which has dropped the generated code and may have added tables.
create or replace function pgmind._distribute_schema(shard_count int) returns void
language plpgsql
set search_path = pg_catalog, pg_temp set check_function_bodies = off set client_min_messages = warning as $$
begin
    set local citus.multi_shard_modify_mode = sequential;
    create schema pgmind_cluster;
    create schema pgmind_original;
    perform pgmind._distribute_tables(shard_count);
    perform pgmind._empty_materialized_views();
    perform pgmind._distribute_definitions();
    perform pgmind._execute_for_each_shard(pgmind._build_shard_template());
    perform pgmind._create_relays();
end
$$;

create or replace function pgmind.distribute(shards int default null) returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
declare
    requested_count constant int := coalesce(shards, 16);
    existing_count int;
begin
    perform pgmind._authorize_caller(null, 'admin'), pgmind._check_cluster(requested_count);
    perform pg_advisory_xact_lock(x'70676d696e64'::bigint);  -- "pgmind", the lock of installs and upgrades
    if not pgmind._is_distributed() then
        lock table pgmind._agent;  -- so that no call draws an id from here on
        perform pgmind._rewind_ids();
        perform pgmind._distribute_schema(requested_count);
    end if;
    select count(*) into existing_count from pg_dist_shard where logicalrelid = 'pgmind._space'::regclass;
    if shards <> existing_count then
        perform pgmind._raise_error('invalid',
            format('pgmind is already distributed in %s shards, not %s', existing_count, shards),
            'The number is fixed. To change it, restore a dump into a new database, and distribute that.');
    end if;
end
$$;

comment on function pgmind.distribute is
'Distribute the spaces and their memories over the workers of a Citus cluster, in 16 shards by default. Other calls wait
until it commits. A second call changes nothing, and another number of shards is refused. For the owner.';
