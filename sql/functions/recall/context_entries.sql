-- Stage 1 of build_context: the memories of one space that a context may hold.

-- The pinned memories, then those of more than the default importance.
create or replace function pgmind._list_prominent_ids(scope pgmind._filters, max_count int) returns bigint[]
language plpgsql stable as $$
begin
    return array(
        select m.id
        from (
            select k.id from pgmind._memory as k
            where k.space = scope.space and (k.pinned or k.importance > 0.5)  -- the predicate of _memory_prominent
            order by k.pinned desc, k.importance desc, k.id desc
            limit greatest(max_count, (pgmind._get_context_tuning()).max_scanned_memories)
        ) as prominent
        cross join pgmind._get_memory_in_scope(scope, prominent.id) as m
        limit max_count
    );
end
$$;

-- A bounded sample of the memories that may be standing: those with a marker term, and those nearest to the query.
create or replace function pgmind._search_standing_candidates(
    scope pgmind._filters, stats pgmind._corpus_statistics, markers pgmind._standing_marker[], probe pgmind._probe
) returns bigint[]
language plpgsql as $$
declare
    tuning constant pgmind._context_tuning := pgmind._get_context_tuning();
    marker_terms constant text[] := array(select unnest(k.terms) from unnest(markers) as k);
    marked_ids bigint[] := '{}';
    ids bigint[];
begin
    if scope.has_conditions then  -- the postings know nothing of filters
        marked_ids := array(
            select m.id
            from unnest(pgmind._list_filter_candidates(scope, tuning.max_scanned_memories)) as listed (id)
            cross join pgmind._get_memory_in_scope(scope, listed.id) as m
            where m.terms ?| marker_terms
            order by m.length, m.id desc
            limit tuning.max_marker_postings
        );
    end if;
    -- The terms take turns, so that a frequent marker does not displace a rare one.
    marked_ids := marked_ids || array(
        select posting.memory_id
        from unnest(markers) as marker
        cross join unnest(marker.terms) as marker_term
        cross join unnest(stats.audiences) as in_audience
        cross join lateral unnest(array(
            select p.memory_id from pgmind._posting as p
            where p.space = stats.space and p.term = marker_term collate "C" and p.audience = in_audience
            order by p.density desc, p.memory_id desc
            limit tuning.postings_per_marker
        )) with ordinality as posting (memory_id, rank)
        order by posting.rank / marker.weight, posting.memory_id desc
        limit tuning.max_marker_postings - cardinality(marked_ids)
    );
    ids := marked_ids[:tuning.candidates_per_source] || array(
        select lesson.id
        from unnest('{strategy,failure}'::text[]) as in_category
        cross join lateral (
            select m.id from pgmind._memory as m
            where m.space = stats.space and m.audience = any(stats.audiences) and m.category = in_category
            limit tuning.nearest_candidates
        ) as lesson
    );
    if probe.direction is null then
        return ids;
    end if;
    return ids
        || (pgmind._search_nearest_among(stats, probe.direction, tuning.nearest_candidates, marked_ids)).ids
        || (pgmind._search_nearest_vectors(stats, probe.direction, tuning.nearest_candidates)).ids;
end
$$;

-- Scores `ids` for the sections pinned and standing. Grammar, category and importance are independent evidence that a
-- memory is standing, and the cosine to the query chooses among those that are.
create or replace function pgmind._score_standing_memories(
    scope pgmind._filters, stats pgmind._corpus_statistics, markers pgmind._standing_marker[], probe pgmind._probe,
    ids bigint[]
) returns table (id bigint, section text, score float8)
language plpgsql stable as $$
declare
    tuning constant pgmind._context_tuning := pgmind._get_context_tuning();
begin
    return query
    with statements as materialized (
        select
            m.id, m.pinned, m.category, m.importance, m.terms, row_number() over () as line_number,
            case
                when length(m.content) > tuning.max_standing_length or m.speaker = 'assistant' then null
                when m.is_question and m.content collate "C" ~ '^[^.!,;]*\?\s*$' then null  -- nothing but a question
                else lower(replace(replace(m.content, '’', ''''), E'\n', ' ') collate "C")
            end as line,
            case
                when m.thread is not null and not m.terms ?| '{alway,never}' then tuning.message_factor
                when m.mentioned_days is not null then tuning.dated_factor
                else 1
            end as impersonal_factor
        from (select distinct unnest(ids)) as candidate (id)
        cross join pgmind._get_memory_in_scope(scope, candidate.id) as m
    ),

    marker_rows as materialized (
        select k.*, pgmind._list_matching_lines(joined.lines, k.pattern) as line_numbers
        from (select string_agg(coalesce(s.line, ''), E'\n' order by s.line_number) from statements as s)
            as joined (lines)
        cross join unnest(markers) as k
    ),

    scored as materialized (
        select
            s.id, s.pinned,
            1 - coalesce(grammar.personal_doubt, 1)
            * (1 - s.impersonal_factor * (1 - coalesce(grammar.impersonal_doubt, 1)))
            * (1 - case s.category
                when 'strategy' then tuning.strategy_weight when 'failure' then tuning.failure_weight else 0
            end)
            * least((1 - s.importance) / (1 - tuning.base_importance), 1) as standing_score
        from statements as s
        cross join lateral (
            select
                exp(sum(ln(1 - k.weight)) filter (where k.is_personal)) as personal_doubt,
                exp(sum(ln(1 - k.weight)) filter (where not k.is_personal)) as impersonal_doubt
            from marker_rows as k
            where s.line is not null and (s.line_number = any(k.line_numbers) or s.terms ?| k.terms)
        ) as grammar
    )

    select
        s.id, case when s.pinned then 'pinned' else 'standing' end,
        s.standing_score + tuning.relevance_weight * coalesce((
            select max(pgmind._compute_cosine(probe, v.embedding)) from pgmind._vector as v
            where v.space = scope.space and v.memory_id = s.id and v.model = stats.model and probe.direction is not null
        ), 0)
    from scored as s
    where s.pinned or s.standing_score >= tuning.min_standing_score;
end
$$;

-- The earliest successor that `scope` matches. The search continues through those that it does not match.
create or replace function pgmind._find_successor_in_scope(scope pgmind._filters, in_id bigint) returns bigint
language plpgsql stable as $$
declare
    ids bigint[] := array[in_id];
    successor_id bigint;
begin
    for depth in 1 .. (pgmind._get_context_tuning()).max_successor_depth loop
        ids := array(select distinct s.id from unnest(ids) as i (id), pgmind._list_successors(scope, i.id) as s);
        exit when ids = '{}';
        select m.id into successor_id
        from unnest(ids) as i (id) cross join pgmind._get_memory_in_scope(scope, i.id) as m
        order by m.confirmed_at, m.id
        limit 1;
        exit when found;
    end loop;
    return successor_id;
end
$$;

-- The later memories that are nearest to one that was recalled. If one of them updates it in words that the query does
-- not share, and the classifier missed that, the reader still sees both values with their dates.
create or replace function pgmind._search_later_neighbours(
    scope pgmind._filters, stats pgmind._corpus_statistics, in_id bigint
) returns table (id bigint, cosine float8)
language plpgsql as $$
declare
    tuning constant pgmind._context_tuning := pgmind._get_context_tuning();
    origin record;
begin
    select m.confirmed_at, pgmind._build_centred_probe(v.embedding::pgmind._floatvec, stats.centroid) as probe
    into origin
    from pgmind._get_memory_in_scope(scope, in_id) as m
    inner join pgmind._vector as v on v.space = m.space and v.memory_id = m.id and v.model = stats.model and v.part = 0;
    if found then
        return query
        select m.id, n.cosine
        from pgmind._search_nearest_memories(stats, origin.probe, tuning.neighbour_search_depth) as n
        cross join pgmind._get_memory_in_scope(scope, n.memory_id) as m
        where m.confirmed_at > origin.confirmed_at and n.cosine >= tuning.min_neighbour_cosine
        order by n.cosine desc
        limit tuning.max_later_neighbours;
    end if;
end
$$;

-- Whether a memory is a message such as "ok": it has at most one term and no figure, and answers no question.
create or replace function pgmind._is_acknowledgement(in_space text, in_id bigint) returns boolean
language plpgsql stable as $$
begin
    return exists (
        select from pgmind._get_memory(in_space, in_id) as m
        where m.thread is not null and m.length <= 1 and not m.has_number and not exists (
            select from pgmind._memory as previous
            where previous.space = in_space and previous.thread = m.thread and previous.audience = m.audience
                and previous.turn = m.turn - 1 and previous.is_question
            offset 0
        )
    );
end
$$;

-- The entries of one space, each followed by its inferred successors. A null `recalled_ids` asks for a briefing.
create or replace function pgmind._list_context_entries(
    caller pgmind._caller, scope pgmind._filters, options pgmind._context_options, query_vector pgmind._floatvec,
    recalled_ids bigint[], recalled_scores float8[]
) returns setof pgmind._context_entry
language plpgsql as $$
declare
    tuning constant pgmind._context_tuning := pgmind._get_context_tuning();
    stats constant pgmind._corpus_statistics := pgmind._get_corpus_statistics(caller.space, caller.agent_id);
    max_line_count constant int := options.max_tokens / tuning.min_line_tokens;
    source_size constant int := greatest(tuning.candidates_per_source, max_line_count);
    max_line_tokens constant int
        := (options.max_tokens - pgmind._count_frame_tokens(options.sections)) * tuning.max_line_share;
    probe pgmind._probe;
    markers pgmind._standing_marker[];
    newest_ids bigint[];
    candidate_ids bigint[];
begin
    scope := pgmind._bind_filters(scope, caller.space, stats.audiences);
    if stats.embedded > 0 then
        probe := pgmind._build_centred_probe(query_vector, stats.centroid);
    end if;
    if options.sections && '{standing,recent}' then
        newest_ids := pgmind._list_page_ids(caller, scope, source_size, null, true);
    end if;
    if options.sections && '{pinned,standing}' then
        candidate_ids := pgmind._list_prominent_ids(scope, source_size) || newest_ids || recalled_ids;
    end if;
    if 'standing' = any(options.sections) then
        markers := pgmind._stem_standing_markers(pgmind._get_stemmer((pgmind._get_settings(caller.space)).language));
        if cardinality(newest_ids) = source_size then  -- otherwise they are all the memories in scope
            candidate_ids := candidate_ids || pgmind._search_standing_candidates(scope, stats, markers, probe);
        end if;
    end if;

    return query
    with recursive candidates (id, section, score) as (
        select * from pgmind._score_standing_memories(scope, stats, markers, probe, candidate_ids)
        where candidate_ids is not null
        union all
        select related.id, 'recalled', max(related.score)
        from (
            select * from unnest(recalled_ids, recalled_scores)
            union all
            select n.id, r.score * sqrt(least(n.cosine, 0.99))  -- below the memory that led to it
            from unnest(recalled_ids[:tuning.max_neighbour_origins], recalled_scores[:tuning.max_neighbour_origins])
                as r (id, score)
            cross join pgmind._search_later_neighbours(scope, stats, r.id) as n
        ) as related (id, score)
        group by related.id
        having related.id = recalled_ids[1] or not pgmind._is_acknowledgement(scope.space, related.id)
        union all
        -- Facts come before messages, and then the newest first: the second term is below 1 for every valid date.
        select m.id, 'recent', (m.thread is null)::int + date_part('epoch', m.confirmed_at) / 1e12
        from unnest(newest_ids) as n (id) cross join pgmind._get_memory(scope.space, n.id) as m
        where recalled_ids is null
    ),

    chains (id, section, score, depth, outdated_by) as (
        select c.id, c.section, c.score, 0, case
            when exists (select from pgmind._list_successors(scope, c.id) offset 0)  -- most have none
                then pgmind._find_successor_in_scope(scope, c.id)
        end
        from (
            select k.*, count(*) filter (where k.id not in (select unnest(options.exclude_ids)))
                over (partition by k.section order by k.score desc, k.id desc) as rank
            from candidates as k
            where k.section = any(options.sections)
        ) as c
        where c.rank <= max_line_count
        union all
        select c.outdated_by, c.section, c.score, c.depth + 1, pgmind._find_successor_in_scope(scope, c.outdated_by)
        from chains as c
        where c.outdated_by is not null and c.depth < tuning.max_successor_depth
    )

    select
        scope.space, c.id, c.section, c.score, c.depth, c.outdated_by, m.confirmed_at,
        md5(concat(m.fingerprint, subject.label, m.mentioned_days)), m.content, formatted.line, formatted.token_count
    from chains as c
    cross join pgmind._get_memory_in_scope(scope, c.id) as m
    cross join lateral (
        select pgmind._format_subject(m.tags_origin, case
            when m.speaker is not null then m.speaker
            when m.author_id is not null and pgmind._mentions_self(m.content)
                then (select a.name from pgmind._agent as a where a.space = m.space and a.id = m.author_id)
        end) as label
        offset 0
    ) as subject
    cross join pgmind._format_context_line(
        m.id, m.confirmed_on, c.outdated_by, subject.label, m.content, max_line_tokens
    ) as formatted;
end
$$;
