-- Term evidence: how often the tagged memories that contain a term have a tag.

-- A term of more memories than this is no evidence. That bounds both the postings that a pass reads for a term, and
-- the memories that one new memory affects.
create or replace function pgmind._get_max_term_frequency() returns int
language sql immutable as $$
    select 250
$$;

-- Omits the terms of the speaker's name.
create or replace function pgmind._list_content_terms(in_space text, in_id bigint) returns setof text
language sql stable as $$
    select k.term
    from (select jsonb_object_keys(m.terms) from pgmind._get_memory(in_space, in_id) as m) as k (term)
    where not k.term ^@ '@'
$$;

-- The memories with a term that an audience can read, or none if there are more than `max_count`.
create or replace function pgmind._list_term_memories(in_space text, in_audience bigint, in_term text, max_count bigint)
returns table (id bigint)
language sql stable as $$
    select unnest(sample.ids)
    from (
        select array(
            select p.memory_id from pgmind._posting as p
            where p.space = in_space and p.term = in_term and p.audience in (0, in_audience)
            limit max_count + 1
        )
        offset 0
    ) as sample (ids)
    where cardinality(sample.ids) <= max_count
$$;

/*
For each pair of `ids` and `tags`, the memory's term that best predicts the tag. Of the `term_count` tagged memories
with the term, `match_count` have the tag. `confidence` is their ratio, smoothed so that low counts weigh less.
The planner cannot estimate the sizes of the CTEs, so the settings make it join them by hashing.
*/
create or replace function pgmind._find_term_evidence(
    in_space text, in_audience bigint, ids bigint[], tags text[], min_confidence float8
) returns table (id bigint, tag text, term text, match_count bigint, term_count bigint, confidence float8)
language plpgsql stable set enable_nestloop = off set enable_mergejoin = off as $$
declare
    min_match_count constant int := 2;
    smoothing_count constant float8 := 1.5;
begin
    return query
    with terms as materialized (
        select k.term collate "C" as term, array_agg(i.id) as ids
        from (select distinct unnest(ids)) as i (id)
        cross join pgmind._list_content_terms(in_space, i.id) as k (term)
        group by 1
    ),

    -- Grouped by memory, so that each memory is looked up once.
    examples as materialized (
        select p.terms, g.tags
        from (
            select p.id, array_agg(t.term) as terms
            from terms as t
            cross join pgmind._list_term_memories(in_space, in_audience, t.term, pgmind._get_max_term_frequency()) as p
            group by p.id
        ) as p
        cross join pgmind._get_live_explicit_tags(in_space, p.id) as g
    ),

    term_counts as (
        select e.term, count(*) from (select unnest(e.terms) from examples as e) as e (term) group by e.term
    ),

    match_counts as (
        select e.term, unnest(e.tags) as tag, count(*)
        from (select unnest(e.terms), e.tags from examples as e) as e (term, tags)
        group by 1, 2
        having count(*) >= min_match_count
    ),

    evidence as materialized (
        select
            unnest(t.ids) as id, m.tag, m.term, m.count as match_count, n.count as term_count,
            m.count / (n.count + smoothing_count) as confidence
        from match_counts as m
        inner join term_counts as n on n.term = m.term
        inner join terms as t on t.term = m.term
        where m.count / (n.count + smoothing_count) >= min_confidence
    )

    select distinct on (e.id, e.tag)
        e.id, e.tag collate "default", e.term collate "default", e.match_count, e.term_count, e.confidence
    from evidence as e
    inner join unnest(ids, tags) as c (id, tag) on (c.id, c.tag) = (e.id, e.tag)
    order by e.id, e.tag, e.confidence desc, e.term;
end
$$;

-- The memories that use term evidence and share a term with `changed_ids`. A changed memory without tags matters only
-- if it has made the term too frequent.
create or replace function pgmind._list_memories_affected_by_terms(
    in_space text, in_audience bigint, changed_ids bigint[], rules jsonb
) returns setof bigint
language sql stable as $$
    with changed_terms as materialized (
        select k.term, count(*) as changed_count, bool_or(c.is_tagged) as is_tagged
        from (
            select c.id, exists (select from pgmind._list_explicit_tags(in_space, c.id))
            from unnest(changed_ids) as c (id)
            offset 0
        ) as c (id, is_tagged)
        cross join pgmind._list_content_terms(in_space, c.id) as k (term)
        group by k.term
    ),

    memories as materialized (
        select distinct p.id
        from changed_terms as t
        cross join pgmind._list_term_memories(
            in_space, in_audience, t.term, pgmind._get_max_term_frequency() + t.changed_count
        ) as p
        where t.is_tagged or not exists (
            select from pgmind._list_term_memories(in_space, in_audience, t.term, pgmind._get_max_term_frequency())
        )
    )

    select m.id from memories as m where not exists (select from pgmind._get_live_explicit_tags(in_space, m.id, rules))
$$;
