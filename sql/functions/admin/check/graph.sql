-- A memory's neighbours depend on the order of all inserts and deletes. So each edge is verified, but completeness is
-- only estimated.

-- The memories whose edges the current model chose, each with the vector of its first window.
create or replace function pgmind._list_first_windows(in_space text)
returns table (id bigint, audience bigint, embedding pgmind._floatvec)
language sql stable as $$
    select v.memory_id, v.audience, v.embedding::pgmind._floatvec
    from pgmind._vector as v
    where v.space = in_space and v.model = (select m.id from pgmind._get_current_model() as m) and v.part = 0
        and pgmind._get_dimensions(v.embedding::pgmind._floatvec)
            = (select m.dimensions from pgmind._get_current_model() as m)
        and v.memory_id > coalesce((
            select pgmind._get_reembed_watermark(in_space) from pgmind._get_inactive_model() where is_switched
        ), 0)
$$;

-- halfvec rounds each component, so a recomputed cosine differs slightly from the stored weight.
create or replace function pgmind._get_edge_weight_tolerance() returns float8
language sql immutable as $$
    select 0.02::float8
$$;

-- The source memory of each invalid edge.
create or replace function pgmind._find_invalid_edges(in_space text) returns table (from_id bigint)
language sql stable as $$
    -- An endpoint is missing, or the edge would expose one to the wrong audience.
    select e.from_id from pgmind._edge as e
    left join pgmind._get_memory(in_space, e.from_id) as one on true
    left join pgmind._get_memory(in_space, e.to_id) as other on true
    where e.space = in_space and (e.audience = one.audience and other.audience in (0, e.audience)) is not true
    union all
    -- The weight differs from the cosine of the endpoints.
    select memory.id
    from (
        select w.id, pgmind._build_centred_probe(
            w.embedding, (select pgmind._get_model_centroid(m) from pgmind._get_current_model() as m)
        ) as probe
        from pgmind._list_first_windows(in_space) as w
        offset 0
    ) as memory
    cross join lateral (
        select e.to_id, e.weight from pgmind._edge as e where e.space = in_space and e.from_id = memory.id offset 0
    ) as e
    where abs(e.weight - (
        select least(max(pgmind._compute_cosine(memory.probe, v.embedding)), 1) from pgmind._vector as v
        where v.space = in_space and v.memory_id = e.to_id
            and v.model = (select m.id from pgmind._get_current_model() as m)
            and pgmind._get_dimensions(v.embedding::pgmind._floatvec)
                = (select m.dimensions from pgmind._get_current_model() as m)
        having count(*) > 0
    )) > pgmind._get_edge_weight_tolerance()
$$;

-- Estimates the memories that have no edge although an older memory is near and can take one. Deletions isolate a few,
-- so the result is 0 unless they exceed tolerated_share of the connected memories.
create or replace function pgmind._count_isolated_memories(in_space text) returns bigint
language plpgsql stable as $$
declare
    max_searches constant int := 200;
    tolerated_share constant float8 := 0.1;
    neighbour_count constant int := 3;
    cosine_margin constant float8 := 0.05;  -- above the threshold at which store adds an edge
    max_degree constant int := 10;
    model constant pgmind._model := (select m from pgmind._get_current_model() as m);
    stats pgmind._corpus_statistics;
    memory record;
    probe pgmind._probe;
    connected_count bigint := 0;
    edgeless_count bigint := 0;
    isolated_count bigint := 0;
begin
    if pgmind._has_queued_edges(in_space) then
        return 0;
    end if;
    stats.space := in_space;
    stats.model := model.id;
    stats.embedded := (select sum(c.embedded) from pgmind._corpus as c where c.space = in_space);
    for memory in
        select w.id, w.audience, exists (select from pgmind._list_edges(in_space, w.id) offset 0) as has_edge
        from pgmind._list_first_windows(in_space) as w
        order by w.id desc
    loop
        connected_count := connected_count + memory.has_edge::int;
        edgeless_count := edgeless_count + (not memory.has_edge)::int;
        continue when memory.has_edge or edgeless_count > max_searches;
        stats.audiences := array[memory.audience];
        probe := pgmind._build_centred_probe(
            (select w.embedding from pgmind._list_first_windows(in_space) as w where w.id = memory.id),
            pgmind._get_model_centroid(model)
        );
        isolated_count := isolated_count + exists (
            select from pgmind._search_nearest_memories(stats, probe, neighbour_count) as n
            where n.memory_id < memory.id and n.cosine > (model.unrelated + model.related) / 2 + cosine_margin
                and (select count(*) from pgmind._list_edges(in_space, n.memory_id)) < max_degree
        )::int;
    end loop;
    isolated_count := isolated_count * greatest(edgeless_count, max_searches) / max_searches;
    return case when isolated_count > tolerated_share * connected_count then isolated_count else 0 end;
end
$$;

-- Callers' links, with the audience that each should have: null if it lacks an endpoint.
create or replace function pgmind._find_invalid_links(in_space text)
returns table (from_id bigint, to_id bigint, audience bigint)
language sql stable as $$
    select l.from_id, l.to_id, expected.audience
    from pgmind._link as l
    left join pgmind._get_memory(in_space, l.from_id) as one on true
    left join pgmind._get_memory(in_space, l.to_id) as other on true
    cross join lateral (
        select case
            when one.audience = 0 then other.audience
            when other.audience in (0, one.audience) then one.audience
        end
    ) as expected (audience)
    where l.space = in_space and l.audience is distinct from expected.audience
$$;
