/*
Building an HNSW index is several times faster than inserting its rows one by one. Only CREATE INDEX CONCURRENTLY builds
one without blocking writers, and no function can run it, so the statements are returned to the caller. Meanwhile, the
spaces in that index partition are searched exactly. After a failure, _restore_hnsw recreates the index.
*/

create or replace function pgmind._count_unindexed_vectors(in_space text) returns bigint
language sql stable as $$
    select count(*) from pgmind._vector as v
    where v.space = in_space and v.model = (select m.id from pgmind._get_current_model() as m)
        and v.index_partition is null
$$;

-- Whether rebuilding the space's index partition is faster than inserting the space's unindexed vectors.
create or replace function pgmind._is_index_build_faster(in_space text) returns boolean
language plpgsql stable as $$
declare
    insert_cost constant int := 4;  -- of a row, relative to a row of a build
    unindexed_count constant bigint := pgmind._count_unindexed_vectors(in_space);
begin
    if unindexed_count <= pgmind._get_exact_scan_limit() then
        return false;
    end if;
    return insert_cost * unindexed_count >= (
        select sum(c.embedded) from pgmind._space as s
        inner join pgmind._corpus as c on c.space = s.space
        where s.index_partition = (select own.index_partition from pgmind._space as own where own.space = in_space)
    ) is true;
end
$$;

-- Whether a concurrent build would probably have to wait for another session's transaction, which may be the caller's
-- own on another connection. The state and times of another role's session may be hidden.
create or replace function pgmind._has_stalled_transaction() returns boolean
language plpgsql as $$
declare
    max_idle_time constant interval := '1 second';
    max_duration constant interval := '1 minute';
begin
    return exists (
        select from pg_stat_activity as a
        where a.datname = current_database() and a.pid <> pg_backend_pid() and a.usesysid is not null
            and (a.backend_xmin is not null or a.pid in (
                select l.pid from pg_locks as l where l.relation = 'pgmind._vector'::regclass
            ))
            and (
                a.state = 'idle in transaction' and a.state_change < clock_timestamp() - max_idle_time
                or a.xact_start < clock_timestamp() - max_duration
            ) is not false
    );
end
$$;

-- The statements that rebuild the space's index partition, if that is faster and this session can run them.
create or replace function pgmind._prepare_index_build(in_space text) returns setof text
language plpgsql as $$
declare
    move_batch_size constant int := 25000;
    current_model constant pgmind._model := (select m from pgmind._get_current_model() as m);
    in_partition constant smallint := (select s.index_partition from pgmind._space as s where s.space = in_space);
    table_owner constant oid := (select c.relowner from pg_class as c where c.oid = 'pgmind._vector'::regclass);
    build_settings constant jsonb := jsonb_build_object(
        -- A build is fast only while the graph fits in memory.
        'maintenance_work_mem', greatest(
            pg_size_bytes(current_setting('maintenance_work_mem')), pg_size_bytes(current_setting('shared_buffers'))
        ) / 1024,
        -- A parallel build needs as much shared memory, and is unsafe before pgvector 0.8.2.
        'max_parallel_maintenance_workers', 0,
        'statement_timeout', 0,
        'lock_timeout', '5min'  -- a concurrent build waits for every older transaction
    );
begin
    if not (pg_has_role(session_user, table_owner, 'usage') and pgmind._is_index_build_faster(in_space)) then
        return;
    elsif pgmind._has_stalled_transaction() then
        return;
    elsif not pg_try_advisory_lock(pgmind._get_index_build_lock_key()) then
        return;
    end if;

    return query
    select 'select ' || string_agg(format('set_config(%1$L, %2$L, false) as %1$I', s.key, s.value), ', ')
    from jsonb_each_text(build_settings) as s;
    return next 'drop index concurrently if exists pgmind.' || pgmind._format_hnsw_name(current_model, in_partition);
    return query
    select format(
        'select pgmind._move_to_partition(%L, %s, %s, %s)', in_space, current_model.id, in_partition, move_batch_size
    )
    from generate_series(1, pgmind._count_unindexed_vectors(in_space), move_batch_size);
    return next 'create index concurrently ' || pgmind._format_hnsw_definition(current_model, in_partition);
    return query
    select format(
        'select %s, pg_advisory_unlock(%L::bigint)',
        string_agg(format('set_config(%1$L, %2$L, false) as %1$I', s.key, current_setting(s.key)), ', '),
        pgmind._get_index_build_lock_key()
    )
    from jsonb_each_text(build_settings) as s;
end
$$;
