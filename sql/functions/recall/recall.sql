/*
The recall pipeline. types/4_recall.sql has its data types, and types/4_recall_tuning.sql its weights and thresholds.

    1. question.sql, intent.sql      parse the query
    2. pool.sql, candidates.sql      search the indexes, and compute each candidate's features
    3. score.sql, evidence.sql       score the candidates
    4. graph.sql                     raise the neighbours of the best hits
    5. versions.sql, history.sql,
       recency.sql                   order the versions of each changed fact
    6. results.sql                   apply the relevance cut and decay

The functions in this file read no memory themselves. They call the stages once for each space, and merge the results.
*/

-- One caller for each distinct space that `space` and `spaces` name. Raises an error if any may not be read.
create or replace function pgmind._authorize_readers(space text, spaces text[]) returns pgmind._caller[]
language plpgsql stable as $$
declare
    max_spaces constant int := 100;
begin
    if coalesce(cardinality(spaces), 0) = 0 then
        return array[pgmind._authorize_caller(space, 'read')];
    elsif cardinality(spaces) > max_spaces then
        perform pgmind._raise_error(
            'limit', format('spaces has %s names, and the limit is %s', cardinality(spaces), max_spaces)
        );
    elsif array_ndims(spaces) > 1 or num_nulls(variadic spaces) > 0 then
        perform pgmind._raise_error('invalid', 'spaces must be a list of names, without nulls');
    end if;
    return array(
        select pgmind._authorize_caller(name, 'read')
        from (select distinct unnest(array_remove(space || spaces, null)) order by 1) as names (name)
    );
end
$$;

-- Ranks each space. Features are scaled by their best values in all of them, so that the scores are comparable.
create or replace function pgmind._rank_spaces(callers pgmind._caller[], request pgmind._recall_request)
returns pgmind._ranking[]
language plpgsql as $$
declare
    caller pgmind._caller;
    pool pgmind._candidate_set;
    pools pgmind._candidate_set[];
    scale pgmind._score_scale;
    rankings pgmind._ranking[];
begin
    if cardinality(callers) = 1 then
        return array[pgmind._rank_candidates(pgmind._collect_candidates(callers[1], request, false), request)];
    end if;

    foreach caller in array callers loop
        pool := pgmind._collect_candidates(caller, request, true);
        pools := array_append(pools, pool);
        request.embedding := coalesce(request.embedding, pool.query_vector);
        scale.model_cosine := greatest(scale.model_cosine, (pool.scale).model_cosine);
        scale.space_cosine := greatest(scale.space_cosine, (pool.scale).space_cosine);
        scale.bm25 := greatest(scale.bm25, (pool.scale).bm25);
    end loop;
    foreach pool in array pools loop
        pool.scale := scale;
        rankings := array_append(rankings, pgmind._rank_candidates(pool, request));
    end loop;
    return rankings;
end
$$;

create or replace function pgmind._is_answered(rankings pgmind._ranking[]) returns boolean
language plpgsql immutable as $$
begin
    return exists (select from unnest(rankings) as r where r.is_answered);
end
$$;

-- What recall and why_not share. A long prompt dilutes the question at its end, so that question is tried by itself
-- first, and the whole query only if nothing answers it.
create or replace function pgmind._rank_memories(callers pgmind._caller[], request pgmind._recall_request)
returns pgmind._ranking[]
language plpgsql as $$
declare
    question_request pgmind._recall_request;
    final_question text;
    rankings pgmind._ranking[];
begin
    perform pgmind._check_text('query', request.query), pgmind._check_top_k(request.top_k);
    final_question := pgmind._extract_final_question(request.query);
    if final_question is not null then
        question_request := request;
        question_request.query := final_question;
        question_request.embedding := coalesce(request.question_embedding, request.embedding);
        rankings := pgmind._rank_spaces(callers, question_request);
        if pgmind._is_answered(rankings) then
            return rankings;
        end if;
    end if;
    return pgmind._rank_spaces(callers, request);
end
$$;

-- Records a recall, which maintain later applies to the strengths of `ids`.
create or replace function pgmind._log_recall(caller pgmind._caller, ids bigint[]) returns void
language plpgsql as $$
begin
    insert into pgmind._recall_log (space, used_at, agent_id, memory_ids)
    values (caller.space, now(), caller.agent_id, ids);
exception when disk_full then null;  -- the reinforcement is lost, and the result is still returned
end
$$;

-- The body of recall, which PL/pgSQL could not declare: its arguments and result columns share names.
-- build_context passes its own `given_rankings`.
create or replace function pgmind._recall(
    callers pgmind._caller[], request pgmind._recall_request, reinforce boolean,
    given_rankings pgmind._ranking[] default null
) returns setof pgmind._result
language plpgsql as $$
declare
    rankings constant pgmind._ranking[] := coalesce(given_rankings, pgmind._rank_memories(callers, request));
    ranking pgmind._ranking;
    result pgmind._result;
    min_reinforced_score float8;
    reinforced_ids bigint[] := '{}';
    reinforced_spaces text[] := '{}';
begin
    for result in select * from pgmind._list_results(rankings, request.top_k) loop
        return next result;
        min_reinforced_score
            := coalesce(min_reinforced_score, (pgmind._get_tuning()).min_reinforced_score_ratio * result.score);
        if result.score >= min_reinforced_score and result.outdated_by is null and result.state = 'live'
            and cardinality(reinforced_ids) < (pgmind._get_tuning()).max_reinforced_hits
        then
            reinforced_ids := array_append(reinforced_ids, result.id);
            reinforced_spaces := array_append(reinforced_spaces, result.space);
        end if;
    end loop;

    if reinforce is false or (request.filters).as_of is not null
        or current_setting('transaction_read_only')::boolean then
        return;
    end if;
    for space_index in 1 .. cardinality(callers) loop
        ranking := rankings[space_index];
        continue when (ranking.scope).audiences is null or pgmind._is_guest(callers[space_index]);
        perform pgmind._log_recall(callers[space_index], array(
            select r.id from unnest(reinforced_ids, reinforced_spaces) as r (id, space)
            where r.space = ranking.space and ranking.is_answered
        ));
    end loop;
end
$$;
