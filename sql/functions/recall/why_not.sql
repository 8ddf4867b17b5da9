-- Why recall leaves a memory out.

-- The caller's memory with this id, if it exists: its exclusion reason (null if it is in scope), in words too.
create or replace function pgmind._explain_exclusion(scope pgmind._filters, in_id bigint)
returns table (reason text, detail text)
language plpgsql stable as $$
begin
    scope.extra_states := null;
    return query
    select case r.code when 'future' then 'as_of' else r.code end, case r.code
        when 'replaced' then 'it was replaced' || coalesce(' by memory ' || (
            select s.id from pgmind._get_memory(scope.space, m.replaced_by) as s where s.audience = any(scope.audiences)
        ), '')
        when 'expired' then 'it expired at ' || (to_json(m.expires_at) #>> '{}')
        when 'future' then 'it was not yet valid at that time'
        when 'category' then 'its category is ' || m.category
        when 'tags' then 'it lacks one of the tags'
        when 'any_tags' then 'it has none of the tags'
        when 'exclude_tags' then 'it has one of the excluded tags'
        when 'since' then 'it was created before then'
        when 'until' then 'it was created after then'
        when 'discovered_since' then 'it was discovered before then'
        when 'discovered_until' then 'it was discovered after then'
        when 'metadata' then 'its metadata does not contain the given object'
        when 'metadata_path' then 'its metadata does not satisfy the predicate'
        when 'thread' then coalesce('its thread is ' || m.thread collate "default", 'it has no thread')
        when 'speaker' then coalesce('its speaker is ' || m.speaker, 'it has no speaker')
        when 'source' then 'its source is ' || m.source
    end
    from pgmind._get_memory(scope.space, in_id) as m
    cross join pgmind._get_exclusion_reason(scope, m) as r (code)
    where m.audience = any(scope.audiences);
end
$$;

-- The hit with this id, with its space's verdict and its score before decay.
create or replace function pgmind._find_hit(rankings pgmind._ranking[], in_id bigint)
returns table (score float8, min_score float8, relevance_cut float8, is_answered boolean)
language sql immutable as $$
    select h.score, pgmind._get_min_score(r, pgmind._get_best_score(rankings)), r.relevance_cut, r.is_answered
    from unnest(rankings) as r
    cross join unnest(r.hits) as h
    where h.id = in_id
$$;

create or replace function pgmind._explain_absence(
    callers pgmind._caller[], request pgmind._recall_request, in_id bigint
)
returns table (reason text, detail text, rank int, score float8, why jsonb)
language plpgsql as $$
declare
    max_count constant int := coalesce(request.top_k, (pgmind._get_tuning()).max_default_results);
    rankings pgmind._ranking[] := pgmind._rank_memories(callers, request);
    is_returned constant boolean
        := exists (select from pgmind._list_results(rankings, request.top_k) as r where r.id = in_id);
    hit record;
begin
    select e.reason, e.detail into reason, detail
    from generate_subscripts(rankings, 1) as space_index
    cross join pgmind._explain_exclusion((rankings[space_index]).scope, in_id) as e;
    if not found then
        return query select 'not_found', format('there is no memory %s in this space', in_id), rank, score, why;
        return;
    end if;

    select * into hit from pgmind._find_hit(rankings, in_id);
    if not found and coalesce(reason, 'replaced') = 'replaced' then
        request.explained_id := in_id;
        rankings := pgmind._rank_memories(callers, request);
        select * into hit from pgmind._find_hit(rankings, in_id);
    end if;
    if hit.score is null then
        return next;
        return;
    end if;

    select r.ordinality, r.score, r.why into rank, score, why
    from pgmind._list_results(rankings, (select sum(cardinality(r.hits))::int from unnest(rankings) as r))
        with ordinality as r
    where r.id = in_id;

    if is_returned then
        reason := 'returned';
        detail := format('it is returned, at rank %s', rank);
    elsif request.top_k is null and not hit.is_answered then
        reason := 'no_answer';
        detail := 'nothing in the space matches the question well enough';
    elsif request.top_k is null and hit.score < hit.min_score then
        reason := 'cut';
        detail := format('it has %s%% of the best score, and relevance_cut requires %s%%',
            floor(100 * hit.score / pgmind._get_best_score(rankings)), round(100 * hit.relevance_cut));
    elsif rank > max_count then
        reason := 'rank';
        detail := format('%s memories score higher, and %s are returned', rank - 1, max_count);
    else
        reason := 'candidates';
        detail := 'it scores well enough, but was among neither the nearest vectors nor the best keyword matches';
    end if;
    return next;
end
$$;
