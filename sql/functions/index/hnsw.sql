/*
An HNSW search visits the rows of every space in the index. So each model has several partial indexes, the index
partitions, and a space that outgrows exact scans is assigned to the smallest. The first large spaces get one each.
*/

-- Up to this many memories, an exact scan is as fast as HNSW, and writes are faster without the index.
create or replace function pgmind._get_exact_scan_limit() returns int
language sql immutable as $$
    select 2000
$$;

create or replace function pgmind._list_index_partitions() returns setof int
language sql immutable as $$
    select generate_series(1, 8)
$$;

-- The index partition that the space has or should get with `added_count` more memories. Null while it is small.
create or replace function pgmind._select_index_partition(in_space text, added_count int) returns smallint
language plpgsql stable as $$
declare
    selected smallint;
begin
    if added_count + coalesce((select sum(c.memories) from pgmind._corpus as c where c.space = in_space), 0)
        > pgmind._get_exact_scan_limit()
    then
        selected := (select s.index_partition from pgmind._space as s where s.space = in_space);
        if selected is null then
            select l.index_partition into selected
            from pgmind._list_index_partitions() as l (index_partition)
            left join pgmind._space as s on s.index_partition = l.index_partition
            left join pgmind._corpus as c on c.space = s.space
            group by l.index_partition
            order by sum(c.memories) nulls first, l.index_partition
            limit 1;
        end if;
    end if;
    return selected;
end
$$;

-- Returns the space's index partition, or null while the space is small. The caller holds the space lock.
create or replace function pgmind._assign_index_partition(in_space text) returns smallint
language plpgsql as $$
declare
    selected constant smallint := pgmind._select_index_partition(in_space, 0);
begin
    if selected is not null then
        update pgmind._space as s set index_partition = selected where s.space = in_space and s.index_partition is null;
    end if;
    return selected;
end
$$;

create or replace function pgmind._format_hnsw_name(model pgmind._model, index_partition int) returns text
language sql stable as $$
    select format('_vector_hnsw_%s_%s', model.id, index_partition)
$$;

-- The part of a CREATE INDEX statement that starts with the index's name.
create or replace function pgmind._format_hnsw_definition(model pgmind._model, index_partition int) returns text
language sql stable as $$
    select format(
        '%1$s on pgmind._vector using hnsw ((embedding::%2$s.halfvec(%3$s)) %2$s.halfvec_ip_ops) '
        'where index_partition = %4$s and model = %5$s',
        pgmind._format_hnsw_name(model, index_partition), e.extnamespace::regnamespace, model.dimensions,
        index_partition, model.id
    )
    from pg_extension as e
    where e.extname = 'vector'
$$;

-- Creates a model's indexes and _scan_hnsw, which searches them. Both are generated, because an HNSW scan needs the
-- dimensions and the index partition as constants.
create or replace function pgmind._create_hnsw(model pgmind._model) returns void
language plpgsql as $$
declare
    pgvector constant text := (select extnamespace::regnamespace from pg_extension where extname = 'vector');
    index_partition int;
    branches text := '';
begin
    for index_partition in select pgmind._list_index_partitions() loop
        execute 'create index if not exists ' || pgmind._format_hnsw_definition(model, index_partition);
        branches := branches || format($branch$
            when %4$s then
                return query
                select v.memory_id, pgmind._dot_product(direction, v.embedding)
                from pgmind._vector as v
                where v.space = stats.space and v.audience = any(stats.audiences)
                    and v.index_partition = %4$s and v.model = %1$s
                    and stats.model = %1$s  -- false for a recall that began before a model switch
                order by v.embedding::%3$s.halfvec(%2$s) operator(%3$s.<#>) direction
                limit depth;
        $branch$, model.id, model.dimensions, pgvector, index_partition);
    end loop;

    execute format($ddl$
        create or replace function pgmind._scan_hnsw(
            stats pgmind._corpus_statistics, in_partition int, direction pgmind._halfvec, depth int
        ) returns table (memory_id bigint, product float8)
        language plpgsql stable set enable_sort = off as $scan$
        begin
            case in_partition %s end case;
        end
        $scan$;
        revoke all on function pgmind._scan_hnsw from public;
    $ddl$, branches);
end
$$;

create or replace function pgmind._drop_hnsw(model pgmind._model) returns void
language plpgsql as $$
declare
    index_partition int;
begin
    for index_partition in select pgmind._list_index_partitions() loop
        execute 'drop index if exists pgmind.' || pgmind._format_hnsw_name(model, index_partition);
    end loop;
end
$$;

-- An index is invalid while it is built concurrently, and after such a build has failed.
create or replace function pgmind._list_missing_partitions(model pgmind._model) returns int[]
language sql stable as $$
    select array(
        select index_partition from pgmind._list_index_partitions() as index_partition
        where not exists (
            select from pg_index as i
            where i.indexrelid = to_regclass('pgmind.' || pgmind._format_hnsw_name(model, index_partition))
                and i.indisvalid
            offset 0
        )
    )
$$;

create or replace function pgmind._has_hnsw(model pgmind._model) returns boolean
language sql stable as $$
    select pgmind._list_missing_partitions(model) = '{}'
$$;

-- The index partition to search for `depth` results, or null if an exact scan is faster.
create or replace function pgmind._choose_index_partition(stats pgmind._corpus_statistics, depth int) returns int
language plpgsql stable as $$
declare
    hnsw_row_cost constant float8 := 20;  -- of a visited row of any space, relative to a row of an exact scan
begin
    return (
        select p.index_partition from pgmind._space as p
        where p.space = stats.space and hnsw_row_cost * depth * (
            select greatest(i.reltuples / stats.embedded, 1) from pg_class as i
            where i.oid = to_regclass(format('pgmind._vector_hnsw_%s_%s', stats.model, p.index_partition))
        ) < stats.embedded
    );
end
$$;

-- Moves up to `batch_size` of a space's unindexed vectors into an index partition, and returns their number.
create or replace function pgmind._move_to_partition(in_space text, model_id int, in_partition int, batch_size int)
returns int
language plpgsql as $$
declare
    moved_count int;
begin
    update pgmind._vector as v set index_partition = in_partition
    where v.ctid = any(array(
        select u.ctid from pgmind._vector as u
        where u.space = in_space and u.model = model_id and u.index_partition is null
        limit batch_size
        for no key update skip locked
    ));
    get diagnostics moved_count = row_count;
    return moved_count;
end
$$;

-- Inserts one batch of a space's unindexed vectors into its HNSW index, if it has one.
create or replace function pgmind._index_vectors(in_space text, batch_size int default 2500) returns jsonb
language plpgsql as $$
declare
    current_model constant pgmind._model := (select m from pgmind._get_current_model() as m);
    in_partition constant smallint := (select s.index_partition from pgmind._space as s where s.space = in_space);
    moved_count int;
begin
    if in_partition is null then
        return null;
    elsif in_partition = any(pgmind._list_missing_partitions(current_model)) then
        return case when pgmind._is_index_build_running() then '{"busy": true}'::jsonb end;
    end if;
    moved_count := pgmind._move_to_partition(in_space, current_model.id, in_partition, batch_size);
    return case
        when moved_count > 0 then jsonb_build_object('vectors', moved_count, 'more', moved_count = batch_size)
    end;
end
$$;

-- The advisory lock that a session holds while it runs the statements of prepare_index_build.
create or replace function pgmind._get_index_build_lock_key() returns bigint
language sql immutable as $$
    select hashtextextended('pgmind.index_build', 0)
$$;

-- If it returns false, no build can start until the transaction ends.
create or replace function pgmind._is_index_build_running() returns boolean
language sql as $$
    select not pg_try_advisory_xact_lock_shared(pgmind._get_index_build_lock_key())
$$;
