/*
Stage 5: orders the versions of a changed fact. A version's successor is the memory that replaced it or, while it is
live, any that the classifier inferred to update it. An inference only orders and marks: it never hides a memory.
*/

-- The direct successors that the caller may read.
create or replace function pgmind._list_successors(scope pgmind._filters, in_id bigint)
returns table (id bigint, predecessor_confirmed_at timestamptz, confirmed_at timestamptz)
language sql stable as $$
    select successor.id, predecessor.confirmed_at, successor.confirmed_at
    from pgmind._get_memory(scope.space, in_id) as predecessor
    cross join lateral (
        select predecessor.replaced_by, false
        where pgmind._get_state(predecessor, scope.as_of) = 'replaced'
        union all
        select u.successor_id, true from pgmind._inferred_update as u
        where u.space = scope.space and u.predecessor_id = predecessor.id and not u.is_dismissed
            and pgmind._get_state(predecessor, scope.as_of) <> 'replaced'
    ) as edge (successor_id, is_inferred)
    cross join pgmind._get_memory(scope.space, edge.successor_id) as successor
    where successor.audience = any(scope.audiences)
        -- A future-dated successor has not taken effect.
        and (
            not edge.is_inferred
            or pgmind._is_inference_valid(predecessor::pgmind._memory, successor::pgmind._memory)
            and successor.valid_from <= coalesce(scope.as_of, pgmind._get_current_time_bound())
        )
$$;

-- The latest direct successor, preferably one that passes the filters. The classifier may infer many for one memory,
-- and together they would displace every other hit.
create or replace function pgmind._find_latest_successor(scope pgmind._filters, in_id bigint)
returns table (id bigint, predecessor_confirmed_at timestamptz, confirmed_at timestamptz)
language sql stable as $$
    select s.* from pgmind._list_successors(scope, in_id) as s
    order by exists (select from pgmind._get_memory_in_scope(scope, s.id)) desc, s.confirmed_at desc, s.id desc
    limit 1
$$;

-- Raises `hit` to `min_score`, and records the version that it was ordered against under the `why` key `relation`.
create or replace function pgmind._promote_hit(hit pgmind._hit, min_score float8, relation text, origin pgmind._hit)
returns pgmind._hit
language plpgsql immutable as $$
begin
    hit.is_version := true;
    hit.evidence := greatest(hit.evidence, origin.evidence);
    if hit.score < min_score then
        hit.recency := hit.recency + min_score - hit.score;
        hit.score := min_score;
        hit.explanation := coalesce(hit.explanation, '{}') || jsonb_build_object(relation, origin.id);
    end if;
    return hit;
end
$$;

-- Ranks the memory `in_id` directly above `origin`, or `bonus` higher, unless its own score is higher still.
create or replace function pgmind._rank_above(
    pool pgmind._candidate_set, hits pgmind._hit[], in_id bigint, origin pgmind._hit, bonus float8
) returns pgmind._hit[]
language plpgsql stable as $$
declare
    hit_ids bigint[] := pgmind._list_hit_ids(hits);
    hit pgmind._hit := hits[array_position(hit_ids, origin.id)];
begin
    hit.is_version := true;
    hits[array_position(hit_ids, origin.id)] := hit;
    if in_id <> all(hit_ids) then
        hits := pgmind._append_hits(pool, hits, array[in_id]);
        hit_ids := array_append(hit_ids, in_id);
    end if;
    hits[array_position(hit_ids, in_id)] := pgmind._promote_hit(
        hits[array_position(hit_ids, in_id)], origin.score + bonus + (pgmind._get_tuning()).version_margin,
        'version_of', origin
    );
    return pgmind._sort_hits(hits);
end
$$;

/*
Follows the chains of successors from `origin_ids`. Each successor rises directly above its predecessor, or directly
below it if the question is about the past. Each predecessor's outdated_by names the next returnable one in its chain.
*/
create or replace function pgmind._rank_successors(pool pgmind._candidate_set, hits pgmind._hit[], origin_ids bigint[])
returns pgmind._hit[]
language plpgsql stable as $$
declare
    scope constant pgmind._filters := pool.scope;
    margin constant float8
        := (pgmind._get_tuning()).version_margin * case when (pool.question).target_version is null then 1 else -1 end;
    predecessor_ids bigint[];
    successor_ids bigint[];
    hit_ids bigint[];
    unscored_ids bigint[];
    unscored_id bigint;
    predecessor pgmind._hit;
    successor pgmind._hit;
begin
    with recursive edges (predecessor_id, id, predecessor_confirmed_at, confirmed_at) as (
        select origin.id, s.* from unnest(origin_ids) as origin (id)
        cross join pgmind._find_latest_successor(scope, origin.id) as s
        union
        select e.id, s.* from edges as e
        cross join pgmind._find_latest_successor(scope, e.id) as s
    )

    select array_agg(e.predecessor_id), array_agg(e.id) into predecessor_ids, successor_ids
    from (
        select * from (select * from edges limit (pgmind._get_tuning()).max_version_edges) as bounded
        order by predecessor_confirmed_at, predecessor_id, confirmed_at, id
    ) as e;
    if successor_ids is null then
        return hits;
    end if;

    -- A successor that the filters exclude still connects its chain, as a hidden hit.
    hit_ids := pgmind._list_hit_ids(hits);
    if not successor_ids <@ hit_ids then
        unscored_ids := array(select unnest(successor_ids) except select unnest(hit_ids));
        hits := pgmind._append_hits(pool, hits, unscored_ids);
        hit_ids := pgmind._list_hit_ids(hits);
        foreach unscored_id in array unscored_ids loop
            if unscored_id <> all(hit_ids) then
                successor := null;
                successor.id := unscored_id;
                successor.score := 0;
                successor.is_hidden := true;
                hits := array_append(hits, successor);
                hit_ids := array_append(hit_ids, unscored_id);
            end if;
        end loop;
    end if;

    -- Edges are in date order. The second pass covers a replacement by a memory with an earlier date.
    for pass in 1 .. 2 loop
        for edge_index in 1 .. cardinality(successor_ids) loop
            predecessor := hits[array_position(hit_ids, predecessor_ids[edge_index])];
            successor := hits[array_position(hit_ids, successor_ids[edge_index])];
            hits[array_position(hit_ids, successor.id)]
                := pgmind._promote_hit(successor, predecessor.score + margin, 'outdates', predecessor);
        end loop;
        for edge_index in reverse cardinality(successor_ids) .. 1 loop
            predecessor := hits[array_position(hit_ids, predecessor_ids[edge_index])];
            successor := hits[array_position(hit_ids, successor_ids[edge_index])];
            predecessor.is_version := true;
            predecessor.outdated_by := coalesce(
                nullif(case when successor.is_hidden then successor.outdated_by else successor.id end, predecessor.id),
                predecessor.outdated_by
            );
            hits[array_position(hit_ids, predecessor.id)] := predecessor;
        end loop;
    end loop;
    return pgmind._sort_hits(hits);
end
$$;

/*
Orders each future-dated replacement among `origin_ids` against the versions before it. If it takes effect by
`effective_at`, it ranks directly above those that it replaces. Otherwise the version that is valid then ranks directly
above it.
*/
create or replace function pgmind._rank_effective_versions(
    pool pgmind._candidate_set, hits pgmind._hit[], origin_ids bigint[], effective_at timestamptz
)
returns pgmind._hit[]
language plpgsql stable as $$
declare
    scope constant pgmind._filters := pool.scope;
    pair record;
    other_index int;
begin
    for pair in
        with recursive versions (scheduled_id, scheduled_at, id, valid_from) as (
            select m.id, m.valid_from, previous.id, previous.valid_from from unnest(origin_ids) as origin (id)
            cross join pgmind._get_memory(scope.space, origin.id) as m
            cross join pgmind._list_previous_versions(scope.space, m.id) as previous
            where m.valid_from > pgmind._get_current_time_bound()
            union
            select v.scheduled_id, v.scheduled_at, previous.id, previous.valid_from from versions as v
            cross join pgmind._list_previous_versions(scope.space, v.id) as previous
            where least(v.scheduled_at, v.valid_from) > effective_at
        )

        select
            effective.id as effective_id, case effective.id when v.id then v.scheduled_id else v.id end as other_id
        from versions as v
        cross join pgmind._get_memory_in_scope(
            scope, case when v.scheduled_at <= effective_at then v.scheduled_id else v.id end
        ) as effective
        where effective.valid_from <= effective_at
        order by v.scheduled_at, v.scheduled_id
    loop
        other_index := array_position(pgmind._list_hit_ids(hits), pair.other_id);
        continue when other_index is null;
        hits := pgmind._rank_above(pool, hits, pair.effective_id, hits[other_index], 0);
    end loop;
    return hits;
end
$$;
