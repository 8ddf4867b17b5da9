-- Maintains the similarity edges and the name index of the graph. The caller holds the space lock.

-- A memory's similarity edges, outgoing and incoming.
create or replace function pgmind._list_edges(in_space text, in_id bigint)
returns table (id bigint, audience bigint, weight real, relation text)
language sql stable as $$
    select e.to_id, e.audience, e.weight, 'similar' from pgmind._edge as e
    where e.space = in_space and e.from_id = in_id
    union all
    select e.from_id, e.audience, e.weight, 'similar' from pgmind._edge as e
    where e.space = in_space and e.to_id = in_id
$$;

create or replace function pgmind._get_max_incoming_edges() returns int
language sql immutable as $$
    select 20
$$;

-- Inserts a memory's outgoing edges. A neighbour at its limit loses its weakest incoming edge of the same audience. So
-- a private edge never evicts a shared one, and a new memory keeps every edge that its search found.
create or replace function pgmind._insert_edges(
    in_space text, in_id bigint, in_audience bigint, neighbour_ids bigint[], weights real[]
) returns void
language plpgsql as $$
begin
    with new_edges as materialized (
        select n.id, n.weight from unnest(neighbour_ids, weights) as n (id, weight)
        where n.id <> all(array(select e.id from pgmind._list_edges(in_space, in_id) as e))
    ),

    evicted as (
        delete from pgmind._edge
        where ctid = any(array(
            select weakest.ctid
            from new_edges
            cross join lateral (
                select e.ctid from pgmind._edge as e
                where e.space = in_space and e.to_id = new_edges.id and e.audience = in_audience
                order by e.weight desc, e.from_id desc
                offset pgmind._get_max_incoming_edges() - 1
            ) as weakest
        ))
    )

    insert into pgmind._edge (space, from_id, to_id, audience, weight)
    select in_space, in_id, new_edges.id, in_audience, new_edges.weight from new_edges;
end
$$;

-- Deletes the weakest incoming edges of each memory, beyond the limit for their audience.
create or replace function pgmind._trim_incoming_edges(in_space text, ids bigint[]) returns void
language plpgsql as $$
begin
    delete from pgmind._edge
    where ctid = any(array(
        select ranked.ctid
        from unnest(ids) as target (id)
        cross join lateral (
            select e.ctid, row_number() over (
                partition by e.audience order by e.audience desc, e.weight desc, e.from_id desc
            ) as rank
            from pgmind._edge as e
            where e.space = in_space and e.to_id = target.id
        ) as ranked
        where ranked.rank > pgmind._get_max_incoming_edges()
    ));
end
$$;

-- For each memory, its `max_neighbours` nearest memories with a cosine of at least `min_cosine`.
create or replace function pgmind._search_neighbours(
    stats pgmind._corpus_statistics, ids bigint[], max_neighbours int, min_cosine float8
) returns table (id bigint, neighbour_ids bigint[], weights real[])
language plpgsql as $$
declare
    probe pgmind._probe;
    source record;
    nearest_ids bigint[];
begin
    foreach id in array ids loop
        select v.embedding, (count(*) over ())::int as windows into source
        from pgmind._vector as v
        where v.space = stats.space and v.memory_id = id and v.model = stats.model
        order by v.part
        limit 1;
        probe := pgmind._build_centred_probe(source.embedding::pgmind._floatvec, stats.centroid);
        nearest_ids := (pgmind._search_nearest_vectors(stats, probe.direction, max_neighbours + source.windows)).ids;

        select array_agg(nearest.memory_id), array_agg(nearest.cosine) into neighbour_ids, weights
        from (
            select n.memory_id, least(n.cosine, 1) as cosine
            from pgmind._compute_memory_cosines(stats, probe, nearest_ids) as n
            where n.memory_id <> id and n.cosine >= min_cosine
            order by 2 desc, 1
            limit max_neighbours
        ) as nearest;
        if neighbour_ids is not null then
            return next;
        end if;
    end loop;
end
$$;

create or replace function pgmind._has_batch_search() returns boolean
language sql stable as $$
    select to_regproc('pgmind._search_neighbours_batch') is not null
$$;

-- The number of k-means clusters for a batch search. With one cluster, it compares every pair and is exact.
create or replace function pgmind._choose_cluster_count(vector_count float8, added_count int) returns int
language plpgsql immutable as $$
declare
    cluster_size constant int := 1000;
    min_cluster_count constant int := 16;
    max_cluster_count constant int := 1024;
begin
    if added_count <= pgmind._get_exact_scan_limit() or vector_count < min_cluster_count * cluster_size then
        return 1;
    end if;
    return least(vector_count / cluster_size, max_cluster_count);
end
$$;

-- Whether numpy finds the neighbours of `added_count` memories faster than one search each. It reads all of the space's
-- vectors, so its cost per memory grows with the space, unlike HNSW's.
create or replace function pgmind._is_batch_search_faster(vector_count float8, added_count int) returns boolean
language plpgsql stable as $$
declare
    min_batch_size constant int := 32;
    searched_cluster_count constant int := 8;
    cluster_count constant int := pgmind._choose_cluster_count(vector_count, added_count);
    -- Costs in microseconds.
    vector_read_cost constant float8 := 4;
    pair_product_cost constant float8 := 0.02;
    exact_scan_row_cost constant float8 := 0.4;
    hnsw_search_cost constant float8 := 800;
begin
    return added_count >= min_batch_size
        and vector_count * (
            (vector_read_cost + cluster_count * pair_product_cost) / added_count
            + pair_product_cost * least(searched_cluster_count::float8 / cluster_count, 1)
        ) < least(exact_scan_row_cost * vector_count, hnsw_search_cost)
        and pgmind._has_batch_search();
end
$$;

-- For each memory, its nearest neighbours among those its audience can read. `uncounted` is the number of vectors that
-- have been inserted but are not in _corpus yet. Needs no lock.
create or replace function pgmind._find_neighbours(in_space text, ids bigint[], uncounted int)
returns table (id bigint, audience bigint, neighbour_ids bigint[], weights real[])
language plpgsql as $$
declare
    max_neighbours constant int := 10;
    model constant pgmind._model := (select m from pgmind._get_current_model() as m);
    min_cosine constant float8 := (model.unrelated + model.related) / 2;
    stats pgmind._corpus_statistics;
    added record;
begin
    stats.space := in_space;
    stats.model := model.id;
    -- The model's centroid is fixed, unlike the space's, so a weight depends only on its two memories.
    stats.centroid := pgmind._get_model_centroid(model);
    for added in
        select v.audience, array_agg(v.memory_id order by v.memory_id) as ids, (
            select sum(c.embedded) from pgmind._corpus as c where c.space = in_space and c.audience in (0, v.audience)
        ) as embedded
        from pgmind._vector as v
        where v.space = in_space and v.memory_id = any(ids) and v.model = model.id and v.part = 0
        group by v.audience
    loop
        stats.audiences := array_remove(array[0, nullif(added.audience, 0)], null);
        stats.embedded := coalesce(added.embedded, 0) + uncounted;
        if pgmind._is_batch_search_faster(stats.embedded, cardinality(added.ids)) then
            return query
            select n.id, added.audience, n.neighbour_ids, n.weights
            from pgmind._search_neighbours_batch(
                stats, added.ids, max_neighbours, min_cosine,
                pgmind._choose_cluster_count(stats.embedded, cardinality(added.ids))
            ) as n;
        else
            return query
            select n.id, added.audience, n.neighbour_ids, n.weights
            from pgmind._search_neighbours(stats, added.ids, max_neighbours, min_cosine) as n;
        end if;
    end loop;
end
$$;

-- Connects each memory to its nearest neighbours.
create or replace function pgmind._add_edges(in_space text, ids bigint[]) returns void
language plpgsql as $$
begin
    perform pgmind._insert_edges(in_space, n.id, n.audience, n.neighbour_ids, n.weights)
    from pgmind._find_neighbours(in_space, ids, 0) as n;
end
$$;

create or replace function pgmind._add_to_graph(in_space text, ids bigint[]) returns void
language plpgsql as $$
begin
    perform pgmind._add_names(in_space, ids), pgmind._add_edges(in_space, ids);
end
$$;

-- The zero vector until the model is calibrated.
create or replace function pgmind._get_model_centroid(model pgmind._model) returns pgmind._floatvec
language sql immutable as $$
    select coalesce(model.centroid::pgmind._floatvec, array_fill(0::real, array[model.dimensions])::pgmind._floatvec)
$$;

-- Deletes the similarity edges and names of memories. Explicit links stay.
create or replace function pgmind._remove_from_graph(in_space text, ids bigint[]) returns void
language plpgsql as $$
begin
    delete from pgmind._edge where space = in_space and from_id = any(ids);
    delete from pgmind._edge where space = in_space and to_id = any(ids);
    delete from pgmind._name where space = in_space and memory_id = any(ids);
end
$$;

create or replace function pgmind._add_names(in_space text, ids bigint[]) returns void
language plpgsql as $$
begin
    insert into pgmind._name (space, memory_id, audience, is_subject, name, verb)
    select in_space, m.id, m.audience, kept.*
    from pgmind._memory as m
    cross join pgmind._select_indexed_names(m.content, m.speaker) as kept
    where m.space = in_space and m.id = any(ids)
    on conflict do nothing;
end
$$;
