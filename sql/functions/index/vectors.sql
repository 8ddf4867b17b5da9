-- Vector search and insertion. A memory has one vector per window of its text.

-- The `depth` vectors with the largest dot product with `direction`, largest first, as memory ids and products. A
-- memory with several windows may appear more than once.
create or replace function pgmind._search_nearest_vectors(
    stats pgmind._corpus_statistics, direction pgmind._halfvec, depth int, out ids bigint[], out products float8[]
)
language plpgsql as $$
declare
    ef_search_margin constant int := 16;
    max_ef_search constant int := 1000;  -- pgvector's limit
    in_partition constant int := case
        when stats.embedded > pgmind._get_exact_scan_limit() then pgmind._choose_index_partition(stats, depth)
    end;
    saved_ef_search text;
    saved_iterative_scan text;
    index_row_count bigint;
begin
    if in_partition is not null then
        saved_ef_search := current_setting('hnsw.ef_search', true);
        saved_iterative_scan := current_setting('hnsw.iterative_scan', true);
        perform set_config('hnsw.ef_search', least(depth + ef_search_margin, max_ef_search)::text, true),
            set_config('hnsw.iterative_scan', 'relaxed_order', true);
        with from_index as materialized (
            select * from pgmind._scan_hnsw(stats, in_partition, direction, depth)
        ),

        nearest as (
            select memory_id, product from from_index
            union all
            select v.memory_id, pgmind._dot_product(direction, v.embedding) from pgmind._vector as v
            where v.space = stats.space and v.model = stats.model and v.audience = any(stats.audiences)
                and v.index_partition is null
            order by 2 desc
            limit depth
        )

        select array_agg(memory_id), array_agg(product), (select count(*) from from_index)
        into ids, products, index_row_count
        from nearest;
        perform set_config('hnsw.ef_search', saved_ef_search, true),
            set_config('hnsw.iterative_scan', saved_iterative_scan, true);
        if index_row_count = depth then  -- otherwise the index scan hit its limit on rows of other spaces
            return;
        end if;
    end if;

    select array_agg(memory_id), array_agg(product) into ids, products
    from (
        select v.memory_id, pgmind._dot_product(direction, v.embedding) as product from pgmind._vector as v
        where v.space = stats.space
            -- `is true` keeps this a filter, which is cheaper than an index condition.
            and (v.model = stats.model and (v.audience = 0 or v.audience = any(stats.audiences))) is true
        order by 2 desc
        limit depth
    ) as nearest;
end
$$;

-- As _search_nearest_vectors, but an exact scan of the given memories.
create or replace function pgmind._search_nearest_among(
    stats pgmind._corpus_statistics, direction pgmind._halfvec, depth int, candidate_ids bigint[],
    out ids bigint[], out products float8[]
)
language plpgsql stable as $$
begin
    select array_agg(memory_id), array_agg(product) into ids, products
    from (
        select v.memory_id, pgmind._dot_product(direction, v.embedding) as product from pgmind._vector as v
        where v.space = stats.space and v.memory_id = any(candidate_ids)
            and (v.model = stats.model and v.audience = any(stats.audiences)) is true
        order by 2 desc
        limit depth
    ) as nearest;
end
$$;

-- For each memory, the cosine of its nearest window.
create or replace function pgmind._compute_memory_cosines(
    stats pgmind._corpus_statistics, probe pgmind._probe, ids bigint[]
) returns table (memory_id bigint, cosine float8)
language sql stable as $$
    select v.memory_id, max(pgmind._compute_cosine(probe, v.embedding))
    from pgmind._vector as v
    where v.space = stats.space and v.memory_id = any(ids) and v.model = stats.model
    group by v.memory_id
$$;

-- The memories of the `depth` nearest vectors, with their cosines.
create or replace function pgmind._search_nearest_memories(
    stats pgmind._corpus_statistics, probe pgmind._probe, depth int
) returns table (memory_id bigint, cosine float8)
language plpgsql as $$
declare
    ids constant bigint[] := (pgmind._search_nearest_vectors(stats, probe.direction, depth)).ids;
begin
    return query select * from pgmind._compute_memory_cosines(stats, probe, ids);
end
$$;

-- `sign` is 1 for added memories and -1 for removed ones. Only a memory's first window is counted.
create or replace function pgmind._update_vector_statistics(in_space text, ids bigint[], sign int) returns void
language plpgsql as $$
begin
    update pgmind._corpus as c
    set
        embedded = c.embedded + sign * change.memories,
        vector_sum = case
            when c.embedded + sign * change.memories > 0
                then pgmind._add_nullable_vectors(c.vector_sum, pgmind._scale_vector(change.total, sign))
        end
    from (
        select v.audience, count(*) as memories, pgmind._sum_vectors(v.embedding::pgmind._floatvec) as total
        from pgmind._vector as v
        where v.space = in_space and v.memory_id = any(ids) and v.part = 0
            and v.model = (select m.id from pgmind._get_current_model() as m)
        group by v.audience
    ) as change
    where c.space = in_space and c.audience = change.audience;
end
$$;

-- Inserts the vectors of `items`, using their id, audience and vectors, and returns the ids of those that have any.
create or replace function pgmind._insert_vectors(
    in_space text, items pgmind._item[], model pgmind._model, in_partition smallint
) returns bigint[]
language plpgsql as $$
declare
    ids bigint[];
begin
    with added as (
        insert into pgmind._vector (space, memory_id, audience, model, part, index_partition, embedding)
        select in_space, i.id, i.audience, model.id, v.n - 1, in_partition, v.embedding
        from unnest(items) as i
        cross join unnest(i.vectors) with ordinality as v (embedding, n)
        returning memory_id, part
    )

    select array_agg(memory_id) into ids from added where part = 0;
    return ids;
end
$$;

-- Whether `added_count` more vectors would leave the space with more than `max_count` outside its HNSW index.
create or replace function pgmind._exceeds_unindexed_limit(
    in_space text, model_id smallint, added_count int, max_count int
) returns boolean
language plpgsql stable as $$
begin
    return added_count > max_count or exists (
        select from pgmind._vector as v
        where v.space = in_space and v.model = model_id and v.index_partition is null
        offset greatest(max_count - added_count, 0)
    );
end
$$;

-- Whether searches would scan more vectors than the exact scan limit, after `added_count` more are left unindexed.
create or replace function pgmind._is_index_behind(in_space text, model pgmind._model, added_count int) returns boolean
language plpgsql stable as $$
declare
    in_partition constant smallint := pgmind._select_index_partition(in_space, added_count);
begin
    return in_partition is not null and (
        pgmind._exceeds_unindexed_limit(in_space, model.id, added_count, pgmind._get_exact_scan_limit())
        or in_partition = any(pgmind._list_missing_partitions(model))
    );
end
$$;

/*
Inserts the vectors of `items` and counts them. The caller holds the space lock.

An HNSW insert costs more than the rest of a store, so a bounded number of vectors stay unindexed until maintain runs.
Searches scan those exactly. With `is_deferred`, their number is not bounded.
*/
create or replace function pgmind._add_vectors(
    in_space text, items pgmind._item[], model pgmind._model, is_deferred boolean default false
) returns void
language plpgsql as $$
declare
    max_unindexed constant int := 200;
    min_bulk_size constant int := 100;
    in_partition constant smallint := pgmind._assign_index_partition(in_space);
    must_index constant boolean := in_partition is not null and not is_deferred and (
        not model.is_current or pgmind._exceeds_unindexed_limit(in_space, model.id, cardinality(items), max_unindexed)
    );
    ids bigint[];
begin
    ids := pgmind._insert_vectors(in_space, items, model, case when must_index then in_partition end);
    if ids is not null and model.is_current then
        perform pgmind._update_vector_statistics(in_space, ids, 1);
        if must_index and cardinality(items) >= min_bulk_size then  -- or each item would scan the unindexed rows
            perform pgmind._index_vectors(in_space);
        end if;
    end if;
end
$$;
