-- Stage 6: applies the relevance cut and decay, and builds the rows that the caller gets.

create or replace function pgmind._scale_contributions(contributions jsonb, factor float8) returns jsonb
language plpgsql immutable as $$
begin
    return (select jsonb_object_agg(c.key, (c.value::float8 * factor)::real) from jsonb_each(contributions) as c);
end
$$;

-- `factor` scales the scores into the range from 0 to 1, and `decay` is the share that the memory loses to its age.
create or replace function pgmind._build_why(hit pgmind._hit, factor float8, decay float8) returns jsonb
language sql stable as $$
    select
        case
            when factor = 1 then to_jsonb(hit.signals) else pgmind._scale_contributions(to_jsonb(hit.signals), factor)
        end
        || jsonb_build_object(
            'graph', (hit.graph * factor)::real,
            'recency', (hit.recency * factor)::real,
            'strength', round(-1e6 * hit.score * factor * decay) / 1e6
        ) || coalesce(hit.explanation, '{}')
$$;

-- The score that a hit needs when the caller gives no top_k.
create or replace function pgmind._get_min_score(ranking pgmind._ranking, best_score float8) returns float8
language sql immutable as $$
    select best_score * greatest(ranking.relevance_cut, 1e-9)
$$;

-- One space's rows, best first. `best_score` is the highest score in any of the spaces searched. Decay comes last and
-- takes at most strength_weight, so it reorders near-ties and excludes nothing.
create or replace function pgmind._list_space_results(ranking pgmind._ranking, top_k int, best_score float8)
returns setof pgmind._result
language plpgsql stable as $$
declare
    in_space constant text := ranking.space;
    strength_weight constant float8 := ranking.strength_weight;
    max_count constant int := coalesce(top_k, (pgmind._get_tuning()).max_default_results);
    factor constant float8 := 1 / greatest(best_score, 1);
    min_score constant float8 := greatest(
        case when top_k is null then pgmind._get_min_score(ranking, best_score) else '-infinity' end,
        (ranking.hits[max_count]).score * (1 - strength_weight)
    );
    finalists pgmind._hit[];
    ids bigint[];
begin
    select array_agg(h order by h.id), array_agg(h.id order by h.id) into finalists, ids
    from unnest(ranking.hits) as h
    where h.score >= min_score;

    return query
    select
        d.id, d.content, d.provenance, (d.hit).score * factor * (1 - d.decay_share), d.strength, d.tags, d.category,
        d.source, d.created_at, d.discovered_on, d.thread collate "default", d.speaker, d.metadata,
        pgmind._build_why(d.hit, factor, d.decay_share), (d.hit).outdated_by, d.state, d.external_id collate "default",
        in_space
    from (
        select detail.*,
            case when (detail.hit).is_version then 0 else strength_weight * (1 - detail.strength) end as decay_share
        from (
            select m.*, finalists[width_bucket(m.id, ids)] as hit from pgmind._memory_detail as m
            where m.space = in_space and m.id = any(ids)
            offset 0
        ) as detail
    ) as d
    order by 4 desc, d.created_at desc, d.id desc
    limit max_count;
end
$$;

create or replace function pgmind._get_best_score(rankings pgmind._ranking[]) returns float8
language plpgsql immutable as $$
declare
    ranking pgmind._ranking;
    best_score float8;
begin
    foreach ranking in array rankings loop
        best_score := greatest(best_score, (ranking.hits[1]).score);
    end loop;
    return best_score;
end
$$;

-- The rows of all spaces, best first. Without `top_k`, a space in which nothing answers the question adds none.
create or replace function pgmind._list_results(rankings pgmind._ranking[], top_k int) returns setof pgmind._result
language plpgsql stable as $$
declare
    best_score float8;
begin
    if cardinality(rankings) = 1 then
        if top_k is not null or (rankings[1]).is_answered then
            return query select * from pgmind._list_space_results(rankings[1], top_k, pgmind._get_best_score(rankings));
        end if;
        return;
    end if;

    rankings := array(select r from unnest(rankings) as r where top_k is not null or r.is_answered);
    best_score := pgmind._get_best_score(rankings);
    return query
    select result.*
    from generate_subscripts(rankings, 1) as space_index
    cross join pgmind._list_space_results(rankings[space_index], top_k, best_score) as result
    order by result.score desc, result.created_at desc, result.id desc
    limit coalesce(top_k, (pgmind._get_tuning()).max_default_results);
end
$$;
