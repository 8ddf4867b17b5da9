-- Stage 5 for a question about the past: selects the version that it asks for.

-- The direct predecessors that the caller may read.
create or replace function pgmind._list_earlier_versions(scope pgmind._filters, in_id bigint) returns table (id bigint)
language sql stable as $$
    select predecessor.id
    from pgmind._get_memory(scope.space, in_id) as successor
    cross join lateral (
        select m.id, false from pgmind._memory as m
        where m.space = scope.space and m.replaced_by = successor.id
        union all
        select u.predecessor_id, true from pgmind._inferred_update as u
        where u.space = scope.space and u.successor_id = successor.id and not u.is_dismissed
    ) as edge (predecessor_id, is_inferred)
    cross join pgmind._get_memory(scope.space, edge.predecessor_id) as predecessor
    where predecessor.audience = any(scope.audiences)
        and (not edge.is_inferred or pgmind._is_inference_valid(predecessor::pgmind._memory, successor::pgmind._memory))
$$;

-- Of the memory `in_id`, its ancestors and its descendants, the one that the question asks for. No row if the memory
-- has no other version.
create or replace function pgmind._select_past_version(scope pgmind._filters, question pgmind._question, in_id bigint)
returns table (version_id bigint, is_last boolean)
language plpgsql stable as $$
begin
    return query (
        with recursive ancestors (id) as (
            select in_id
            union
            select p.id from ancestors as a cross join pgmind._list_earlier_versions(scope, a.id) as p
        ),

        descendants (id) as (
            select in_id
            union
            select s.id from descendants as d cross join pgmind._list_successors(scope, d.id) as s
        ),

        versions as (
            select
                m.id, m.valid_from, m.terms, count(*) over () as version_count,
                row_number() over (order by m.valid_from, m.id) as version_number
            from (
                (select id from ancestors limit (pgmind._get_tuning()).max_version_edges)
                union
                (select id from descendants limit (pgmind._get_tuning()).max_version_edges)
            ) as related
            cross join pgmind._get_memory_in_scope(scope, related.id) as m
        )

        select v.id, v.version_number = v.version_count from versions as v
        where v.version_count > 1 and case question.target_version
            when 'original' then v.version_number = 1
            when 'period' then v.valid_from < upper(question.period)
            -- "Before X" refers to the first version that matches X best, or else to the last version.
            else v.version_number < coalesce((
                select later.version_number
                from versions as later
                cross join unnest(question.reference_terms) as term
                where later.terms ? term
                group by later.version_number
                having later.version_number > 1
                order by count(*) desc, later.version_number asc
                limit 1
            ), v.version_count)
        end
        order by v.version_number desc
        limit 1
    );
end
$$;

-- For each of the best hits that has versions, ranks the one that the question asks for directly above it.
create or replace function pgmind._rank_past_versions(pool pgmind._candidate_set, hits pgmind._hit[])
returns pgmind._hit[]
language plpgsql stable as $$
declare
    question constant pgmind._question := pool.question;
    -- A version that was valid during the period, and has changed since, counts as one that was created in it.
    period_boost constant float8 := case when question.target_version = 'period' then (pool.settings).window_boost end;
    origins constant pgmind._hit[] := array(
        select h from unnest(hits[:(pgmind._get_tuning()).max_history_origins]) as h
        where h.has_lineage
            or exists (
                select from pgmind._inferred_update as u where u.space = pool.space and u.predecessor_id = h.id offset 0
            )
            or exists (
                select from pgmind._inferred_update as u where u.space = pool.space and u.successor_id = h.id offset 0
            )
    );
    origin pgmind._hit;
    version record;
begin
    foreach origin in array origins loop
        select * into version from pgmind._select_past_version(pool.scope, question, origin.id);
        continue when not found;
        hits := pgmind._rank_above(pool, hits, version.version_id, origin, case
            when origin.evidence >= question.min_evidence and not version.is_last
                then greatest(period_boost - (origin.signals).time, 0)
            else 0
        end);
    end loop;
    return hits;
end
$$;
