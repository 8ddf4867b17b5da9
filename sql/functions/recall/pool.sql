-- Stages 1 and 2 for one space: from the caller's arguments to its candidates.

-- The candidates of the index search and the period, in a pool of at least `min_pool_size`. `matches` is the result of
-- _search_keywords for that pool, or null.
create or replace function pgmind._search_candidates(
    pool pgmind._candidate_set, stats pgmind._corpus_statistics, min_pool_size int, top_k int,
    matches pgmind._keyword_matches
) returns pgmind._candidate_set
language plpgsql as $$
declare
    scope constant pgmind._filters := pool.scope;
    question constant pgmind._question := pool.question;
    pool_size constant int := greatest(pgmind._get_pool_size(stats.memories), min_pool_size);
    period_ids bigint[];
    ids bigint[];
    search record;
    is_complete boolean := true;
    summary record;
begin
    if (pool.settings).exhaustive then
        ids := array(select m.id from pgmind._memory as m where m.space = scope.space order by m.id);
    else
        if question.period is not null then
            period_ids := case
                when question.has_topic then pgmind._search_with_filters(scope, stats, question, min_pool_size, true)
                else pgmind._search_period(scope, stats, question, pool_size)
            end;
        end if;
        if scope.has_conditions then
            ids := pgmind._search_with_filters(scope, stats, question, min_pool_size, false);
        else
            search := pgmind._search_indexes(stats, question, pool_size, pool_size, null, matches);
            ids := search.ids;
            is_complete := search.is_complete;
        end if;
    end if;

    if pool.candidates is null then
        pool.candidates := pgmind._compute_features(scope, question, ids || period_ids);
    else
        pool.candidates := pgmind._add_candidates(scope, question, pool.candidates, ids || period_ids);
    end if;
    if period_ids is not null then
        period_ids := array(select unnest(period_ids) except select unnest(ids));
    end if;
    summary := pgmind._summarize_candidates(question, pool.candidates, period_ids);

    -- Replaced and expired memories act as a filter too.
    if not is_complete and summary.visible_search_count < (pgmind._get_tuning()).min_pool_fill * pool_size then
        ids := pgmind._search_with_filters(scope, stats, question, min_pool_size, false);
        pool.candidates := pgmind._add_candidates(scope, question, pool.candidates, ids);
        summary := pgmind._summarize_candidates(question, pool.candidates, null);
    end if;
    -- top_k rows are returned even if too few memories match the query.
    if summary.visible_count < top_k then
        ids := pgmind._list_newest_ids(scope, stats, top_k, null, null);
        pool.candidates := pgmind._add_candidates(scope, question, pool.candidates, ids);
        summary := pgmind._summarize_candidates(question, pool.candidates, null);
    end if;
    pool.scale := summary.scale;
    pool.has_threads := summary.has_threads and (pool.settings).context_weight > 0 and question.has_topic;
    return pool;
end
$$;

-- `is_shared_scale` is true if the scores will be compared with another space's. The query is embedded in another
-- process, so all work that needs no vector comes before the call of _get_query_vector.
create or replace function pgmind._collect_candidates(
    caller pgmind._caller, request pgmind._recall_request, is_shared_scale boolean
) returns pgmind._candidate_set
language plpgsql as $$
declare
    stats constant pgmind._corpus_statistics := pgmind._get_corpus_statistics(caller.space, caller.agent_id);
    settings pgmind._default_settings;
    time_zone text;
    scope pgmind._filters := request.filters;
    model pgmind._model;
    question pgmind._question;
    min_pool_size int := (pgmind._get_tuning()).pool_size_per_result * request.top_k;
    pool_size int;
    matches pgmind._keyword_matches;
    pool pgmind._candidate_set;
begin
    select * into model from pgmind._model as m where m.id = stats.model;  -- even if reembed has just switched models
    if request.model <> model.name then
        perform pgmind._check_model(request.model, model);
    end if;
    if request.embedding is null then
        perform pgmind._prefetch_embedding(request.query, 'query', model);
    end if;
    settings := pgmind._get_settings(caller.space);
    time_zone := pgmind._normalize_time_zone(coalesce(request.time_zone, settings.time_zone));
    scope := pgmind._bind_filters(scope, caller.space, stats.audiences);
    if stats.memories > 0 then
        question := pgmind._parse_question(
            caller, stats, settings, model, request.query, coalesce(request.asked_at, now()), time_zone
        );
        if question.target_version is not null then
            scope.extra_states := '{replaced}';
        end if;
        if question.speaker is not null then
            min_pool_size := greatest(min_pool_size, (pgmind._get_tuning()).speaker_pool_size);
        end if;
        pool_size := greatest(pgmind._get_pool_size(stats.memories), min_pool_size);
        if not (scope.has_conditions or settings.exhaustive) then
            matches := pgmind._search_keywords(stats, question, pool_size, pool_size, null);
        end if;
    end if;
    pool.space := caller.space;
    pool.scope := scope;
    pool.settings := settings;
    pool.query_vector := pgmind._get_query_vector(request.query, request.embedding, model);
    if stats.memories = 0 then
        return pool;
    end if;

    question := pgmind._add_probes(question, stats, model, pool.query_vector, is_shared_scale);
    pool.question := question;
    pool := pgmind._search_candidates(pool, stats, min_pool_size, request.top_k, matches);
    if request.top_k is null and pool_size < least((pgmind._get_tuning()).wide_pool_size, stats.memories)
        and pgmind._is_pool_saturated(pool.candidates, pool.scale, pool_size)
    then
        pool := pgmind._search_candidates(pool, stats, (pgmind._get_tuning()).wide_pool_size, null, null);
    end if;
    if question.needs_contrast then
        pool.background_cosine := pgmind._estimate_background_cosine(pool.candidates);
    end if;
    if pool.has_threads or request.explained_id is not null then
        pool.candidates := pgmind._add_candidates(scope, question, pool.candidates, array_append(
            case when pool.has_threads then pgmind._list_adjacent_turns(caller.space, pool.candidates, pool.scale) end,
            request.explained_id
        ));
    end if;
    return pool;
end
$$;
