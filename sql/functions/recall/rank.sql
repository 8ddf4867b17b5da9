-- Stages 3 to 5 for one space: from its candidates to its ranking.

-- Of the hits that can be among the first `max_count` results after decay, and the hidden ones that score as high,
-- those that have other versions. Most recalls have none, and so skip the recursive queries.
create or replace function pgmind._list_versioned_ids(
    in_space text, hits pgmind._hit[], max_count int, min_score_ratio float8, strength_weight float8
) returns bigint[]
language plpgsql stable as $$
declare
    visible_scores constant float8[]
        := array(select h.score from unnest(hits) as h where not h.is_hidden limit max_count);
    min_score constant float8 := greatest(
        min_score_ratio * visible_scores[1], (1 - strength_weight) * visible_scores[max_count], '-infinity'
    );
begin
    return array(
        select h.id from unnest(hits) as h
        where case when h.score >= min_score then h.has_lineage or exists (
            select from pgmind._inferred_update as u where u.space = in_space and u.predecessor_id = h.id offset 0
        ) end
    );
end
$$;

create or replace function pgmind._rank_candidates(pool pgmind._candidate_set, request pgmind._recall_request)
returns pgmind._ranking
language plpgsql stable as $$
declare
    settings constant pgmind._default_settings := pool.settings;
    question constant pgmind._question := pool.question;
    hits pgmind._hit[] := '{}';
    versioned_ids bigint[];
    effective_at timestamptz;
    is_answered boolean := false;
begin
    if cardinality(pool.candidates) > 0 then
        hits := pgmind._score_candidates(pool);
        if question.has_topic and (hits[1]).score > 0 then
            if request.graph is not false and settings.graph_weight > 0
                and not (pool.has_threads and pgmind._is_within_conversation(pool.scope, hits))
            then
                hits := pgmind._apply_graph(pool, hits);
            end if;
            hits := case
                when question.target_version is null then pgmind._rank_newer_memories(pool, hits, request.top_k is null)
                else pgmind._rank_past_versions(pool, hits)
            end;
        end if;
        versioned_ids := pgmind._list_versioned_ids(
            pool.space, hits, coalesce(request.top_k, (pgmind._get_tuning()).max_default_results),
            case when request.top_k is null then settings.relevance_cut end, settings.strength_weight
        );
        if versioned_ids <> '{}' then
            hits := pgmind._rank_successors(pool, hits, versioned_ids);
            if question.target_version is distinct from 'period' and (pool.scope).as_of is null then
                -- The last instant of the question's period, or else the present.
                effective_at := greatest(
                    upper(question.period) - interval '1 microsecond', lower(question.period),
                    pgmind._get_current_time_bound()
                );
                hits := pgmind._rank_effective_versions(pool, hits, versioned_ids, effective_at);
            end if;
        end if;
        select coalesce(array_agg(h), '{}'), coalesce(max(h.evidence) >= question.min_evidence, false)
        into hits, is_answered
        from unnest(hits) as h
        where not h.is_hidden;
    end if;
    return (
        pool.space, pool.scope, is_answered, settings.relevance_cut, settings.strength_weight, hits
    )::pgmind._ranking;
end
$$;
