/*
build_context. types/7_context.sql has its data types and tuning, and context_format.sql its text.

    1. context_entries.sql        list each space's pinned, standing, recalled and recent memories
    2. _select_context_entries    spend the token budget on them
    3. _arrange_context           order them by section, each outdated memory after its successor

The functions in this file read no memory themselves.
*/

-- Validates `options` and fills in their defaults. A briefing has the section recent instead of recalled.
create or replace function pgmind._resolve_context_options(options pgmind._context_options, has_query boolean)
returns pgmind._context_options
language plpgsql stable as $$
declare
    tuning constant pgmind._context_tuning := pgmind._get_context_tuning();
    all_sections constant text[] := array(select s.section from pgmind._list_context_sections() as s);
begin
    options.max_tokens := coalesce(options.max_tokens, tuning.default_max_tokens);
    if options.max_tokens < tuning.min_tokens then
        perform pgmind._raise_error(
            'invalid', format('max_tokens is %s, and must be at least %s', options.max_tokens, tuning.min_tokens)
        );
    elsif options.max_tokens > tuning.max_tokens then
        perform pgmind._raise_error(
            'limit', format('max_tokens is %s, and the limit is %s', options.max_tokens, tuning.max_tokens)
        );
    elsif cardinality(options.exclude_ids) > tuning.max_excluded_ids then
        perform pgmind._raise_error('limit', format(
            'exclude_ids has %s ids, and the limit is %s', cardinality(options.exclude_ids), tuning.max_excluded_ids
        ));
    end if;
    perform pgmind._check_choice('sections', section, all_sections) from unnest(options.sections) as section;
    options.sections := array(
        select unnest(coalesce(nullif(options.sections, '{}'), all_sections))
        except
        select case when has_query then 'recent' else 'recalled' end
    );
    options.exclude_ids := array(select id from unnest(options.exclude_ids) as id where id is not null);
    return options;
end
$$;

/*
The entries that fit in the budget, one for each statement, in order of priority. The sections take turns in proportion
to their shares, so none starves another, and what one leaves unused goes to the rest. A successor comes directly after
the memory that it was added for, so it never takes that memory's tokens.
*/
create or replace function pgmind._select_context_entries(
    entries pgmind._context_entry[], options pgmind._context_options
) returns pgmind._context_entry[]
language plpgsql stable as $$
declare
    remaining_tokens int := options.max_tokens - pgmind._count_frame_tokens(options.sections);
    entry pgmind._context_entry;
    selected pgmind._context_entry[];
begin
    for entry in
        with new_entries as (
            select e.*, s.section_index, s.share
            from unnest(entries) as e
            inner join pgmind._list_context_sections() as s on s.section = e.section
            where e.digest not in (
                select given.digest from unnest(entries) as given where given.id in (select unnest(options.exclude_ids))
            )
        ),

        prioritized as (
            select
                e.*,
                (sum(e.token_count) over section_order - e.token_count) / e.share as priority,
                first_value(e.section) over (partition by e.digest order by e.section_index) as first_section
            from new_entries as e
            window section_order as (
                partition by e.section order by e.score desc, e.depth, e.id desc rows unbounded preceding
            )
        ),

        statements as (
            select p.*, min(p.priority) over (partition by p.digest) as best_priority,
                row_number() over (partition by p.digest order by p.confirmed_at desc, p.id desc) as repeat_index
            from prioritized as p
        )

        select
            s.space, s.id, s.first_section, s.score, s.depth, s.outdated_by, s.confirmed_at, s.digest, s.content,
            s.line, s.token_count
        from statements as s
        where s.repeat_index = 1
        order by s.best_priority, s.section_index, s.id desc
    loop
        continue when entry.token_count > remaining_tokens;
        remaining_tokens := remaining_tokens - entry.token_count;
        selected := array_append(selected, entry);
    end loop;
    return selected;
end
$$;

-- The versions of one fact stay together, newest first, in the first section that any of them belongs to.
create or replace function pgmind._arrange_context(entries pgmind._context_entry[]) returns setof pgmind._context_row
language plpgsql stable as $$
begin
    return query
    with recursive selected as (
        select e.*, s.section_index
        from unnest(entries) with ordinality as e
        inner join pgmind._list_context_sections() as s on s.section = e.section
    ),

    versions (space, id, newest_id) as (
        select e.space, e.id, e.id from selected as e
        where not exists (select from selected as newer where (newer.space, newer.id) = (e.space, e.outdated_by))
        union all
        select e.space, e.id, v.newest_id
        from versions as v
        inner join selected as e on (e.space, e.outdated_by) = (v.space, v.id)
    ),

    grouped as (
        select e.*, min(e.section_index) over fact as fact_section_index, min(e.ordinality) over fact as fact_rank
        from selected as e
        inner join versions as v on (v.space, v.id) = (e.space, e.id)
        window fact as (partition by v.space, v.newest_id)
    )

    select g.space, g.id, s.section, g.content, g.outdated_by, concat(
        case when lag(g.id) over text_order is null then frame.opening end,
        case when lag(s.section) over text_order is distinct from s.section then s.heading end,
        g.line,
        case when lead(g.id) over text_order is null then frame.closing end
    )
    from grouped as g
    inner join pgmind._list_context_sections() as s on s.section_index = g.fact_section_index
    cross join pgmind._get_context_frame() as frame
    window text_order as (order by g.fact_section_index, g.fact_rank, g.confirmed_at desc, g.id desc)
    order by row_number() over text_order;
end
$$;

-- The body of build_context and list_context_memories.
create or replace function pgmind._build_context(
    callers pgmind._caller[], request pgmind._recall_request, options pgmind._context_options
) returns setof pgmind._context_row
language plpgsql as $$
declare
    has_query constant boolean := coalesce(request.query ~ '\S', false);
    model pgmind._model;
    query_vector pgmind._floatvec;
    ranking pgmind._ranking;
    rankings pgmind._ranking[];
    results pgmind._result[];
    caller pgmind._caller;
    recalled_ids bigint[];
    recalled_scores float8[];
    entries pgmind._context_entry[];
begin
    options := pgmind._resolve_context_options(options, has_query);
    if has_query then
        perform pgmind._check_text('query', request.query);
        select * into model from pgmind._get_current_model();
        perform pgmind._check_model(request.model, model);
        if request.embedding is not null or pgmind._can_embed(model.location) then
            query_vector := pgmind._get_query_vector(request.query, request.embedding, model);
        end if;
        if pgmind._extract_final_question(request.query) is null then  -- or recall embeds that question first
            request.embedding := query_vector;
        end if;
    end if;
    if 'recalled' = any(options.sections) then
        foreach ranking in array pgmind._rank_memories(callers, request) loop
            ranking.relevance_cut := ranking.relevance_cut * (pgmind._get_context_tuning()).relevance_cut_factor;
            rankings := array_append(rankings, ranking);
        end loop;
        results := array(select r from pgmind._recall(callers, request, options.reinforce, rankings) as r);
    end if;

    foreach caller in array callers loop
        if has_query then
            select coalesce(array_agg(r.id), '{}'), array_agg(r.score) into recalled_ids, recalled_scores
            from unnest(results) as r
            where r.space = caller.space;
        end if;
        entries := entries || array(
            select e from pgmind._list_context_entries(
                caller, request.filters, options, query_vector, recalled_ids, recalled_scores
            ) as e
        );
    end loop;
    return query select * from pgmind._arrange_context(pgmind._select_context_entries(entries, options));
end
$$;
