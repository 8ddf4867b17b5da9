/*
Stage 3: turns features into scores.

To add a signal: add its feature to _candidate and _compute_features, its key to _signals, its formula to
`contributions` below (and its name to the two lists after that), and its weight to the settings or to _recall_tuning.
*/

-- `value` as a fraction of `full_match`, from 0 to 1.
create or replace function pgmind._normalize_feature(value float8, full_match float8) returns float8
language sql immutable as $$
    select least(greatest(value, 0) / full_match, 1)
$$;

-- The factor of a signal that is independent of the topic. It is quadratic, so that only the topic orders poor matches.
create or replace function pgmind._compute_topic_factor(topic_match float8, sufficient_match float8) returns float8
language sql immutable as $$
    select least(topic_match * topic_match / (sufficient_match * sufficient_match), 1)
$$;

-- For each message: the best cosine nearby, the keywords of the preceding and of the surrounding turns, and how well
-- the previous turn matches if it is a question.
create or replace function pgmind._compute_thread_context(candidates pgmind._candidate[], scale pgmind._score_scale)
returns table (id bigint, nearby_cosine float8, preceding_mask bigint, surrounding_mask bigint, question_match float8)
language plpgsql immutable strict rows 100 as $$
declare
    near_turns constant int := (pgmind._get_tuning()).near_turns;
    far_turns constant int := (pgmind._get_tuning()).far_turns;
begin
    return query
    select
        c.id,
        max(c.space_cosine) over (thread range between near_turns preceding and near_turns following),
        bit_or(c.keyword_mask) over (thread range between near_turns preceding and current row),
        bit_or(c.keyword_mask) over far_frame,
        case when lag(case when c.is_question then c.turn end) over far_frame = c.turn - 1 then lag(
            pgmind._normalize_feature(c.space_cosine, scale.space_cosine) + pgmind._compute_coverage(c.keyword_mask)
        ) over far_frame / 2 end
    from unnest(candidates) as c
    where c.thread is not null
    window
        thread as (partition by c.audience, c.thread order by c.turn),
        far_frame as (thread range between far_turns preceding and far_turns following);
end
$$;

-- The hits, best first.
create or replace function pgmind._score_candidates(pool pgmind._candidate_set) returns pgmind._hit[]
language plpgsql immutable as $$
declare
    settings constant pgmind._default_settings := pool.settings;
    question constant pgmind._question := pool.question;
    scale constant pgmind._score_scale := pool.scale;
    background_cosine constant float8 := coalesce(pool.background_cosine, 0);
    -- Between a short question and a short fact, one shared word is a large and often accidental part of both.
    weight_shift constant float8 := case
        when question.is_short_question and not pool.has_threads and (question.model_probe).direction is not null
            then (pgmind._get_tuning()).short_question_weight_shift
        else 0
    end;
begin
    return array(
        with normalized as (
            select
                c.id, c.keyword_mask, c.time_match, c.substance, c.is_by_speaker, c.has_answer_type, c.is_hidden,
                c.has_lineage, c.is_introduction, c.audience, c.thread,
                (c.model_cosine + c.space_cosine) / 2 as cosine,
                least(c.bm25 / scale.bm25, 1) as bm25,
                pgmind._compute_coverage(c.keyword_mask) as coverage,
                -- Until a memory has a vector, its coverage substitutes for its cosines.
                pgmind._normalize_feature(
                    coalesce(c.model_cosine, pgmind._compute_coverage(c.keyword_mask) * scale.model_cosine),
                    scale.model_cosine
                ) as model_match,
                pgmind._normalize_feature(
                    coalesce(c.space_cosine, pgmind._compute_coverage(c.keyword_mask) * scale.space_cosine),
                    scale.space_cosine
                ) as space_match,
                pgmind._normalize_feature(context.nearby_cosine, scale.space_cosine) as nearby_match,
                pgmind._compute_coverage(coalesce(context.preceding_mask, c.keyword_mask)) as preceding_coverage,
                pgmind._compute_coverage(coalesce(context.surrounding_mask, c.keyword_mask)) as surrounding_coverage,
                coalesce(context.question_match, 0) as question_match
            from unnest(pool.candidates) as c
            left join pgmind._compute_thread_context(case when pool.has_threads then pool.candidates end, scale)
                as context on c.id = context.id
            offset 0
        ),

        with_topic as (
            select
                *,
                case
                    when question.has_topic then greatest(nearby_match, space_match) + surrounding_coverage else 2
                end as topic_match,
                case
                    when question.has_topic or time_match > 0 then 1 else (pgmind._get_tuning()).outside_period_factor
                end as period_factor
            from normalized
            offset 0
        ),

        contributions as (
            select
                id, keyword_mask, is_hidden, has_lineage, audience, thread,
                pgmind._compute_evidence(question, background_cosine, cosine, keyword_mask, coverage, time_match)
                    as evidence,
                settings.meaning_weight * (1 + weight_shift) * period_factor * (
                    (pgmind._get_tuning()).model_cosine_share * model_match
                    + (1 - (pgmind._get_tuning()).model_cosine_share) * space_match
                ) as meaning,
                settings.keyword_weight * (1 - weight_shift) * period_factor * (
                    (pgmind._get_tuning()).bm25_share * pgmind._scale_keyword_coverage(bm25)
                    + (1 - (pgmind._get_tuning()).bm25_share) * pgmind._scale_keyword_coverage(coverage)
                ) * case
                    when thread is null then 1 else 1 - (pgmind._get_tuning()).message_overlap_discount * space_match
                end as keyword,
                case when pool.has_threads then settings.context_weight * (
                    settings.meaning_weight * (pgmind._get_tuning()).nearby_meaning_share
                    * greatest(nearby_match - space_match, 0)
                    + settings.keyword_weight * (pgmind._get_tuning()).preceding_keyword_share
                    * (pgmind._scale_keyword_coverage(preceding_coverage) - pgmind._scale_keyword_coverage(coverage))
                    + settings.keyword_weight * (pgmind._get_tuning()).surrounding_keyword_share
                    * (pgmind._scale_keyword_coverage(surrounding_coverage) - pgmind._scale_keyword_coverage(coverage))
                    + (pgmind._get_tuning()).preceding_question_weight * question_match
                    + (pgmind._get_tuning()).introduction_weight * is_introduction::int
                    * pgmind._compute_topic_factor(topic_match, (pgmind._get_tuning()).sufficient_topic_match)
                ) else 0 end as context,
                settings.window_boost * time_match * (
                    (pgmind._get_tuning()).time_boost_floor + (1 - (pgmind._get_tuning()).time_boost_floor)
                    * pgmind._compute_topic_factor(topic_match, (pgmind._get_tuning()).sufficient_topic_match)
                ) as time,
                settings.speaker_boost * is_by_speaker::int * greatest(
                    pgmind._compute_topic_factor(topic_match, (pgmind._get_tuning()).sufficient_topic_match), time_match
                ) as speaker,
                settings.answer_type_boost * has_answer_type::int * pgmind._compute_topic_factor(
                    topic_match, (pgmind._get_tuning()).sufficient_topic_match_for_answer_type
                ) as answer_type,
                settings.substance_weight * (substance - 1)
                * pgmind._compute_topic_factor(topic_match, (pgmind._get_tuning()).sufficient_topic_match)
                    as unbounded_substance
            from with_topic
            offset 0
        ),

        totals as (
            select *, meaning + keyword + context + time + speaker + answer_type + substance as total
            from contributions
            cross join lateral (
                select greatest(
                    unbounded_substance, -(pgmind._get_tuning()).max_substance_penalty * (meaning + keyword + context)
                ) as substance
            ) as bounded
        ),

        -- Evidence clusters in the thread of a good hit, also beyond far_turns.
        with_thread_gain as (
            select
                *,
                case
                    when pool.has_threads and thread is not null
                        then settings.context_weight * (pgmind._get_tuning()).thread_gap_share
                        * (max(total) over (partition by audience, thread) - total)
                    else 0
                end as thread_gain
            from totals
        )

        select (
            id, total + thread_gain, 0, 0, evidence, keyword_mask, null, is_hidden, has_lineage, thread is not null,
            false, (meaning, keyword, context + thread_gain, time, speaker, answer_type, substance)::pgmind._signals,
            null
        )::pgmind._hit
        from with_thread_gain
        order by total + thread_gain desc, id desc
    );
end
$$;

-- Scores more memories on the pool's scale, without thread context, and appends them to `hits`.
create or replace function pgmind._append_hits(pool pgmind._candidate_set, hits pgmind._hit[], ids bigint[])
returns pgmind._hit[]
language plpgsql stable as $$
begin
    pool.candidates := pgmind._compute_features(pool.scope, pool.question, ids);
    pool.has_threads := false;
    return hits || pgmind._score_candidates(pool);
end
$$;

-- The ids of `hits`, in order.
create or replace function pgmind._list_hit_ids(hits pgmind._hit[]) returns bigint[]
language plpgsql immutable as $$
begin
    return array(select h.id from unnest(hits) as h);
end
$$;

create or replace function pgmind._sort_hits(hits pgmind._hit[]) returns pgmind._hit[]
language plpgsql immutable as $$
begin
    return array(select h from unnest(hits) as h order by h.score desc, h.id desc);
end
$$;
