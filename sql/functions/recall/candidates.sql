-- Stage 2: finds a bounded pool of candidates in one space, and computes the features of each once.

-- Whether a memory is out of the result, though it matches every filter: it was replaced, and the question is not
-- about a time at which it was valid.
create or replace function pgmind._is_hidden_version(
    scope pgmind._filters, question pgmind._question, memory pgmind._memory
) returns boolean
language sql stable as $$
    select memory.replaced_at is not null and pgmind._get_state(memory, scope.as_of) = 'replaced'
        and (question.target_version is null or coalesce(memory.replaced_at <= lower(question.period), false))
$$;

-- A thread's first turn is 1, or lower once earlier messages have been backfilled.
create or replace function pgmind._is_thread_start(in_space text, in_thread text, in_audience bigint, in_turn int)
returns boolean
language plpgsql stable as $$
begin
    return not exists (
        select from pgmind._memory as m
        where m.space = in_space and m.thread = in_thread and m.audience = in_audience and m.turn < in_turn
    );
end
$$;

-- The features of those `ids` that are in scope or replaced.
create or replace function pgmind._compute_features(scope pgmind._filters, question pgmind._question, ids bigint[])
returns pgmind._candidate[]
language plpgsql stable as $$
declare
    model_probe constant pgmind._probe := question.model_probe;
    space_probe constant pgmind._probe := question.space_probe;
begin
    return array(
        select (
            m.id, cosines.model_cosine, cosines.space_cosine,
            coalesce(matched.bm25, 0), coalesce(matched.mask, 0), pgmind._get_time_match(question, m),
            case
                when m.thread is not null then m.substance
                else 1 - (1 - (pgmind._get_tuning()).min_fact_substance) * (1 - m.substance)
            end,
            m.audience, m.turn, pgmind._is_hidden_version(scope, question, m),
            coalesce(m.lineage, m.replaced_by) is not null,
            coalesce(
                m.terms ? question.speaker,
                case when m.author_id = question.author_id then pgmind._mentions_self(m.content) end, false
            ),
            question.expects_time and m.mentioned_days is not null
            or question.expects_number and m.has_number or question.expects_name and m.has_name,
            m.is_question,
            case
                when m.turn <= 1 and m.length >= (pgmind._get_tuning()).min_introduction_length
                    then pgmind._is_thread_start(m.space, m.thread, m.audience, m.turn)
                else false
            end,
            m.thread
        )::pgmind._candidate
        from pgmind._memory as m
        cross join lateral (
            select
                max(pgmind._compute_cosine(model_probe, v.embedding)) as model_cosine,
                max(pgmind._compute_cosine(space_probe, v.embedding)) as space_cosine
            from pgmind._vector as v
            where v.space = scope.space and v.memory_id = m.id and v.model = question.model
        ) as cosines
        cross join lateral (
            select
                sum(k.share * coalesce(
                    pgmind._compute_term_saturation((m.terms -> k.term)::int, m.length / question.mean_length),
                    (pgmind._get_tuning()).tag_term_saturation
                )) as bm25,
                bit_or(k.mask) as mask
            from unnest(question.keywords) as k
            where m.terms ? k.term or question.tag_keywords is not null and k = any(question.tag_keywords) and exists (
                select from pgmind._tag_term as t
                where t.space = scope.space and t.memory_id = m.id and t.term = k.term
                offset 0
            )
        ) as matched
        where m.space = scope.space and m.id = any(ids)
            and coalesce(pgmind._get_exclusion_reason(scope, m), 'replaced') = 'replaced'
    );
end
$$;

-- `candidates`, with those of `ids` that it lacks.
create or replace function pgmind._add_candidates(
    scope pgmind._filters, question pgmind._question, candidates pgmind._candidate[], ids bigint[]
) returns pgmind._candidate[]
language plpgsql stable as $$
begin
    return candidates || pgmind._compute_features(
        scope, question, array(select unnest(ids) except select c.id from unnest(candidates) as c)
    );
end
$$;

-- A feature is scaled by its best value in the pool, unless even that is low.
create or replace function pgmind._summarize_candidates(
    question pgmind._question, candidates pgmind._candidate[], period_ids bigint[],
    out scale pgmind._score_scale, out has_threads boolean,
    out visible_count int, out visible_search_count int  -- all returnable ones, and those not in `period_ids`
)
language plpgsql immutable as $$
begin
    select
        greatest(max(c.model_cosine), question.answer_cosine), greatest(max(c.space_cosine), question.answer_cosine),
        greatest(max(c.bm25), (pgmind._get_tuning()).min_bm25_scale), coalesce(bool_or(c.thread is not null), false),
        count(*) filter (where not c.is_hidden),
        count(*) filter (where not c.is_hidden and (c.id = any(period_ids)) is not true)
    into scale.model_cosine, scale.space_cosine, scale.bm25, has_threads, visible_count, visible_search_count
    from unnest(candidates) as c;
end
$$;

-- Whether most of the pool is nearly tied with its best candidate, so that a wider one would add more like it.
create or replace function pgmind._is_pool_saturated(
    candidates pgmind._candidate[], scale pgmind._score_scale, pool_size int
) returns boolean
language plpgsql immutable as $$
declare
    estimates constant float8[] := array(
        select pgmind._normalize_feature(c.model_cosine, scale.model_cosine) + c.bm25 / scale.bm25 + c.time_match
            + pgmind._compute_coverage(c.keyword_mask)
        from unnest(candidates) as c
        order by 1 desc
    );
begin
    return estimates[((pgmind._get_tuning()).wide_pool_tie_share * pool_size)::int]
        >= (pgmind._get_tuning()).wide_pool_tie_ratio * estimates[1];
end
$$;

-- The ids of the messages around the most promising ones: "Lisbon, in May" answers the message before it.
create or replace function pgmind._list_adjacent_turns(
    in_space text, candidates pgmind._candidate[], scale pgmind._score_scale
) returns bigint[]
language plpgsql stable as $$
declare
    seed_count constant int := greatest(
        cardinality(candidates) / (pgmind._get_tuning()).candidates_per_context_seed,
        (pgmind._get_tuning()).min_context_seeds
    );
begin
    return array(
        select adjacent.id
        from (
            select c.thread, c.audience, c.turn from unnest(candidates) as c
            where c.thread is not null
            order by
                pgmind._normalize_feature(c.space_cosine, scale.space_cosine) + c.bm25 / scale.bm25
                + (pgmind._get_tuning()).seed_speaker_weight * c.is_by_speaker::int
                + (pgmind._get_tuning()).seed_time_weight * c.time_match desc
            limit seed_count
        ) as seed
        cross join lateral (
            select m.id from pgmind._memory as m
            where m.space = in_space and m.thread = seed.thread and m.audience = seed.audience
                and m.turn between seed.turn - (pgmind._get_tuning()).far_turns
                and seed.turn + (pgmind._get_tuning()).far_turns
            offset 0
        ) as adjacent
    );
end
$$;
