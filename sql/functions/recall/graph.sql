/*
Stage 4: a memory that the graph connects to a good hit rises towards that hit's score, and never above it. It rises
further the heavier the edge is, and the more keywords it has that the hit lacks.
*/

create or replace function pgmind._bound_path_weight(weight float8, is_message boolean) returns float8
language sql immutable as $$
    select least(
        weight * case when is_message then (pgmind._get_tuning()).message_path_factor else 1 end,
        (pgmind._get_tuning()).max_path_weight
    )
$$;

-- `normalized_topic` has the form of indexed names, with a space at each end.
create or replace function pgmind._contains_name(normalized_topic text, name text) returns boolean
language sql immutable as $$
    select strpos(normalized_topic, ' ' || name || ' ') > 0
$$;

-- The weight of an edge for this query, which grows with the keywords that its target adds to those of the path so far.
-- A caller's link counts whatever the query.
create or replace function pgmind._compute_edge_weight(kind text, weight float8, path_mask bigint, target_mask bigint)
returns float8
language sql immutable as $$
    select weight * case kind
        when 'link' then (pgmind._get_tuning()).link_base_weight + pgmind._compute_coverage(target_mask & ~path_mask)
        else (
            (pgmind._get_tuning()).edge_base_weight
            + (pgmind._get_tuning()).edge_coverage_gain * pgmind._compute_coverage(target_mask & ~path_mask)
            / greatest(1 - pgmind._compute_coverage(path_mask), (pgmind._get_tuning()).min_missing_coverage)
        ) * least(
            (pgmind._get_tuning()).answered_edge_factor
            + (pgmind._get_tuning()).missing_coverage_gain * (1 - pgmind._compute_coverage(path_mask)), 1
        )
    end
$$;

-- Paths of no hops, to the hits whose subject the query names and the best hit lacks.
create or replace function pgmind._find_named_subjects(in_space text, normalized_topic text, hits pgmind._hit[])
returns pgmind._graph_path[]
language plpgsql stable as $$
declare
    best constant pgmind._hit := hits[1];
begin
    return array(
        select (
            h.id,
            pgmind._bound_path_weight(
                (pgmind._get_tuning()).named_subject_weight * least(
                    pgmind._compute_coverage(h.keyword_mask & ~best.keyword_mask)
                    / (pgmind._get_tuning()).named_subject_coverage, 1
                ) / sqrt((
                    select count(*) from (
                        select from pgmind._name as n
                        where n.space = in_space and n.name = subject.name and n.audience = subject.audience
                            and n.is_subject
                        limit pgmind._get_max_name_frequency()
                    ) as occurrences
                )),
                h.is_message
            ),
            best.score, 0, 0, null, 'about ' || subject.name
        )::pgmind._graph_path
        from unnest(hits[2:(pgmind._get_tuning()).max_named_hits]) as h
        cross join lateral (
            select n.name, n.audience from pgmind._name as n
            where n.space = in_space and n.memory_id = h.id and n.is_subject
            offset 0
        ) as subject
        where h.keyword_mask & ~best.keyword_mask <> 0 and not h.is_hidden
            and pgmind._contains_name(normalized_topic, subject.name)
    );
end
$$;

-- The edges of `origins` that are heavy enough to follow, heaviest first. It reads none of their targets.
create or replace function pgmind._list_promising_edges(
    pool pgmind._candidate_set, normalized_topic text, hit_ids bigint[], hit_masks bigint[],
    origins pgmind._graph_path[], visited_ids bigint[]
) returns pgmind._graph_edge[]
language plpgsql stable as $$
declare
    audiences constant bigint[] := (pool.scope).audiences;
    preferred_ids constant bigint[] := hit_ids[:(pgmind._get_tuning()).preferred_hit_count];
begin
    return array(
        select e::pgmind._graph_edge
        from (
            select
                origin.id, origin.origin_score, origin.keyword_mask, origin.hop_count, n.id, n.kind, n.relation,
                origin.weight * n.weight * case
                    when n.kind = 'similar' then (pgmind._get_tuning()).similar_edge_factor
                    when pgmind._contains_name(normalized_topic, n.name)
                        then (pgmind._get_tuning()).queried_name_edge_factor
                    else 1
                end
            from unnest(origins) as origin
            cross join pgmind._list_neighbours(pool.space, audiences, origin.id, preferred_ids) as n
            where n.kind <> 'similar'  -- implied by the test below, but applied in the index scan
                or n.weight >= (pgmind._get_tuning()).min_edge_weight / (pgmind._get_tuning()).similar_edge_factor
            offset 0
        ) as e (origin_id, origin_score, origin_mask, hop_count, id, kind, relation, weight)
        where case
            when e.weight < (pgmind._get_tuning()).min_edge_weight or e.id = any(visited_ids) then false
            when e.id = any(hit_ids) then pgmind._compute_edge_weight(
                e.kind, e.weight, e.origin_mask, hit_masks[array_position(hit_ids, e.id)]
            ) >= (pgmind._get_tuning()).min_edge_weight
            else e.weight >= (pgmind._get_tuning()).min_unscored_edge_weight or e.kind = 'link'
        end
        order by e.weight desc, array_position(preferred_ids, e.id), e.id desc
    );
end
$$;

-- Extends `origins` by one hop along their heaviest edges, to memories in scope that are not in `visited_ids`.
create or replace function pgmind._extend_paths(
    pool pgmind._candidate_set, normalized_topic text, hit_ids bigint[], hit_masks bigint[],
    origins pgmind._graph_path[], visited_ids bigint[]
) returns pgmind._graph_path[]
language plpgsql stable as $$
declare
    scope constant pgmind._filters := pool.scope;
    edges constant pgmind._graph_edge[]
        := pgmind._list_promising_edges(pool, normalized_topic, hit_ids, hit_masks, origins, visited_ids);
begin
    if cardinality(edges) = 0 then
        return '{}';
    end if;
    return array(
        select (
            e.id,
            pgmind._bound_path_weight(
                pgmind._compute_edge_weight(e.kind, e.weight, e.origin_mask, e.target_mask) * coalesce((
                    select s.factor from pgmind._compute_name_edge_similarity(scope.space, e.origin_id, e.id) as s
                    where e.kind = 'name'
                ), 1),
                e.is_message
            ),
            e.origin_score, e.origin_mask | e.target_mask, e.hop_count + 1, e.origin_id, e.relation
        )::pgmind._graph_path
        from (
            select
                edge.*, target.thread is not null as is_message,
                coalesce(
                    hit_masks[array_position(hit_ids, edge.id)],
                    (select bit_or(k.mask) from unnest((pool.question).keywords) as k where target.terms ? k.term), 0
                ) as target_mask
            from unnest(edges) as edge
            cross join pgmind._get_memory_in_scope(scope, edge.id) as target
            limit (pgmind._get_tuning()).max_paths_per_hop
        ) as e
    );
end
$$;

-- The paths of up to two hops from the best hits. A memory may be the end of several.
create or replace function pgmind._walk_graph(
    pool pgmind._candidate_set, normalized_topic text, hits pgmind._hit[],
    out paths pgmind._graph_path[], out hit_ids bigint[]
)
language plpgsql stable as $$
declare
    best constant pgmind._hit := hits[1];
    hit pgmind._hit;
    hit_masks bigint[];
    origins pgmind._graph_path[] := '{}';
    path pgmind._graph_path;
    best_path pgmind._graph_path;
begin
    select array_agg(h.id), array_agg(h.keyword_mask) into hit_ids, hit_masks from unnest(hits) as h;
    foreach hit in array hits[:(pgmind._get_tuning()).max_graph_origins] loop
        exit when hit.score < (pgmind._get_tuning()).min_origin_score_ratio * best.score;
        continue when hit.is_hidden;
        -- If the best hit covers the whole query, no origin lacks a keyword.
        origins := origins || (
            hit.id, hit.score / best.score, hit.score,
            case when pgmind._compute_coverage(best.keyword_mask) = 1 then best.keyword_mask else hit.keyword_mask end,
            0, null, null
        )::pgmind._graph_path;
    end loop;
    paths := pgmind._extend_paths(pool, normalized_topic, hit_ids, hit_masks, origins, hit_ids[:1]);

    foreach path in array paths loop
        if path.weight >= (pgmind._get_tuning()).min_second_hop_weight
            and path.id <> all(hit_ids[:cardinality(origins)])
            and path.weight * path.origin_score > coalesce(best_path.weight * best_path.origin_score, 0)
        then
            best_path := path;
        end if;
    end loop;
    if best_path.id is not null then
        best_path.weight := best_path.weight * (pgmind._get_tuning()).second_hop_factor;
        paths := paths || pgmind._extend_paths(
            pool, normalized_topic, hit_ids, hit_masks, array[best_path], array[best.id, best_path.previous_id]
        );
    end if;
end
$$;

-- Whether the best hits are messages that have no link and mention no fact's subject. The graph then adds nothing
-- to thread context.
create or replace function pgmind._is_within_conversation(scope pgmind._filters, hits pgmind._hit[]) returns boolean
language plpgsql stable as $$
begin
    return not exists (
        select from unnest(hits[:(pgmind._get_tuning()).max_named_hits]) with ordinality as h
        where not h.is_message or h.ordinality <= (pgmind._get_tuning()).max_graph_origins and exists (
            select from pgmind._list_links(scope.space, h.id) as l
            where array_position(scope.audiences, l.audience) is not null
            union all
            select from pgmind._list_mentioned_subjects(scope.space, scope.audiences, h.id) as subject
            where (select m.thread from pgmind._get_memory(scope.space, subject.id) as m) is null
            offset 0
        )
    );
end
$$;

-- The hits, best first, each raised by the path that raises it most.
create or replace function pgmind._apply_paths(hits pgmind._hit[], paths pgmind._graph_path[], graph_weight float8)
returns pgmind._hit[]
language plpgsql immutable as $$
declare
    hit_ids constant bigint[] := pgmind._list_hit_ids(hits);
    original_hits constant pgmind._hit[] := hits;
    path pgmind._graph_path;
    hit pgmind._hit;
    hit_index int;
    gain float8;
begin
    foreach path in array paths loop
        hit_index := array_position(hit_ids, path.id);
        hit := original_hits[hit_index];
        gain := graph_weight * path.weight * (path.origin_score - hit.score);
        if hit.score + gain > (hits[hit_index]).score then
            hit.score := hit.score + gain;
            hit.graph := hit.graph + gain;
            hit.explanation := jsonb_build_object(
                'edge', jsonb_build_object('from', path.previous_id, 'relation', path.relation, 'hops', path.hop_count)
            );
            hits[hit_index] := hit;
        end if;
    end loop;
    return pgmind._sort_hits(hits);
end
$$;

create or replace function pgmind._apply_graph(pool pgmind._candidate_set, hits pgmind._hit[]) returns pgmind._hit[]
language plpgsql stable as $$
declare
    question constant pgmind._question := pool.question;
    graph_weight constant float8 := (pool.settings).graph_weight;
    normalized_topic constant text
        := ' ' || array_to_string(
            pgmind._normalize_name_words(pgmind._strip_accents(left(question.topic, 1000))), ' '
        ) || ' ';
    min_entry_score constant float8 := coalesce(
        (pgmind._get_tuning()).graph_entry_score_ratio * (hits[(pgmind._get_tuning()).graph_entry_rank]).score, 0
    );
    paths pgmind._graph_path[];
    path pgmind._graph_path;
    walk record;
    unscored_ids bigint[];
begin
    if pgmind._compute_coverage((hits[1]).keyword_mask) < 1 then
        paths := pgmind._find_named_subjects(pool.space, normalized_topic, hits);
        if cardinality(paths) > 0 then
            hits := pgmind._apply_paths(hits, paths, graph_weight);
        end if;
    end if;

    walk := pgmind._walk_graph(pool, normalized_topic, hits);
    foreach path in array walk.paths loop
        if path.weight * path.origin_score >= min_entry_score and path.id <> all(walk.hit_ids) then
            unscored_ids := array_append(unscored_ids, path.id);
        end if;
    end loop;
    if unscored_ids is not null then
        hits := pgmind._append_hits(pool, hits, unscored_ids);
    end if;
    return case when cardinality(walk.paths) > 0 then pgmind._apply_paths(hits, walk.paths, graph_weight) else hits end;
end
$$;
