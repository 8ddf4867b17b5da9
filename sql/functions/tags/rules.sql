/*
Tag rules: which tags may propagate, and which other tags they imply. Only explicit tags are counted and vote, so a
pass never depends on its own output. Rules are computed per audience, from the memories that it can read.
*/

-- `offset 0`, here and below, keeps each call an index lookup however many memories a pass covers.
create or replace function pgmind._get_memory_state(in_space text, in_id bigint)
returns table (audience bigint, is_live boolean)
language sql stable as $$
    select m.audience, pgmind._get_state(m, null) = 'live'
    from pgmind._memory as m
    where m.space = in_space and m.id = in_id
    offset 0
$$;

create or replace function pgmind._list_explicit_tags(in_space text, in_id bigint) returns setof text
language sql stable as $$
    select t.tag from pgmind._tag as t
    where t.space = in_space and t.memory_id = in_id and not t.is_inferred
    offset 0
$$;

-- The explicit tags of a live memory that are keys of `rules` (null: all), as one row. No row if it has none.
create or replace function pgmind._get_live_explicit_tags(in_space text, in_id bigint, rules jsonb default null)
returns table (tags text[])
language sql stable as $$
    select g.tags
    from (
        select array(
            select t.tag from pgmind._tag as t
            where t.space = in_space and t.memory_id = in_id and not t.is_inferred and (rules is null or rules ? t.tag)
        )
        from pgmind._get_memory_state(in_space, in_id) as m
        where m.is_live
        offset 0
    ) as g (tags)
    where cardinality(g.tags) > 0
$$;

-- The distinct tags of a space, by a skip scan. The partial index _tag_members needs a condition on the tag.
create or replace function pgmind._list_space_tags(in_space text) returns setof text
language sql stable as $$
    with recursive skip_scan (tag) as (
        select min(t.tag) from pgmind._tag as t where t.space = in_space and t.tag >= ''
        union all
        select (select min(t.tag) from pgmind._tag as t where t.space = in_space and t.tag > w.tag)
        from skip_scan as w
        where w.tag is not null
    )

    select tag from skip_scan where tag is not null
$$;

-- The memories with an explicit tag that the agent `reader_id` (null: an admin) can read.
create or replace function pgmind._list_tagged_memories(in_space text, reader_id bigint, in_tag text)
returns table (id bigint, is_live boolean)
language sql stable as $$
    select t.memory_id, m.is_live
    from pgmind._tag as t
    cross join pgmind._get_memory_state(in_space, t.memory_id) as m
    where t.space = in_space and t.tag = in_tag and not t.is_inferred and pgmind._can_read(m.audience, reader_id)
$$;

-- True for 2024, 2024-03-01T10:00, Q1-2024, 3/1/24, due:15-mar and standup-2024-03-01, but not for cve-2024-3094.
create or replace function pgmind._is_date_shaped(tag text) returns boolean
language plpgsql immutable as $$
declare
    year constant text := '(19|20)\d\d';
    month constant text := '(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?'
        '|oct(ober)?|nov(ember)?|dec(ember)?)';
    filler constant text := '(\d\d?(st|nd|rd|th)?|[-/.,_ :+qhwtz]|fy|week|' || month || ')*';
begin
    return tag collate "C" ~ '\d' and tag collate "C" ~* (
        '^([a-z_]+[:=/])?' || filler || '(' || year || '|' || month || ')' || filler || '$'
        || '|' || year || '[-/._]?(0[1-9]|1[0-2])[-/._]?[0-3]\d(?!\d)|^\d\d?([-/])\d\d?[-/]\d\d$'
    );
end
$$;

-- The tags that nearly always accompany `in_tag`, with their frequencies. Sampling the newest memories bounds the work
-- and follows changes in tagging practice.
create or replace function pgmind._compute_implied_tags(in_space text, in_audience bigint, in_tag text)
returns table (member_count int, implies jsonb)
language plpgsql stable as $$
declare
    sample_size constant int := 50;
    min_frequency constant float8 := 0.9;
    ids constant bigint[] := array(
        select c.id from pgmind._list_tagged_memories(in_space, in_audience, in_tag) as c
        where c.is_live
        order by c.id desc
        limit sample_size
    );
begin
    return query
    select
        cardinality(ids),
        jsonb_object_agg(co_occurrence.tag, round(co_occurrence.memories::numeric / cardinality(ids), 2))
    from (
        select g.tag, count(*) as memories
        from unnest(ids) as i (id)
        cross join pgmind._list_explicit_tags(in_space, i.id) as g (tag)
        where g.tag <> in_tag
        group by g.tag
    ) as co_occurrence
    -- Minus one, so that the memory that lacks the tag does not count against gaining it.
    where co_occurrence.memories >= greatest(pgmind._get_min_tag_count(), min_frequency * (cardinality(ids) - 1));
end
$$;

-- Returns {tag: value of `field`} for the rules that have the field.
create or replace function pgmind._project_rule_field(rules jsonb, field text) returns jsonb
language sql immutable as $$
    select jsonb_object_agg(r.key, r.value -> field) from jsonb_each(rules) as r where r.value ? field
$$;

-- A tag on fewer live memories than this does not propagate.
create or replace function pgmind._get_min_tag_count() returns int
language sql immutable as $$
    select 3
$$;

/*
A tag's rule, or null if the tag is too rare or is a date.

    propagates              false if the tag is too common
    implies                 {tag: frequency}
    phrase, terms           what _infer_tags_by_phrase searches for
    member_count            the live memories with the tag, if they are few
    min_count, max_count    bounds on the number of memories with the tag. It is recounted only when the limit lies
                            between them, so that passes do not keep counting a very common tag.

`changed_count` is the number of the tag's memories that have changed since the `previous` rule was built.
*/
create or replace function pgmind._build_tag_rule(
    in_space text, in_audience bigint, in_tag text, previous jsonb, changed_count bigint, memory_count bigint,
    stemmer regdictionary
) returns jsonb
language plpgsql stable as $$
declare
    max_fraction constant float8 := 0.25;
    small_space_limit constant int := 6;  -- the fraction alone would stop every tag in a small space
    max_members constant bigint := greatest(floor(memory_count * max_fraction), small_space_limit);
    min_count bigint := previous -> 'min_count';
    max_count bigint := (previous -> 'max_count')::bigint + changed_count;
    newest record;
begin
    select * into newest from pgmind._compute_implied_tags(in_space, in_audience, in_tag);
    if newest.member_count < pgmind._get_min_tag_count() or pgmind._is_date_shaped(in_tag) then
        return null;
    elsif previous is null then
        min_count := newest.member_count;
        select count(*) into max_count from pgmind._tag as t where t.space = in_space and t.tag = in_tag;
    end if;
    if min_count <= max_members and max_members < max_count then
        select count(*), count(*) into min_count, max_count
        from pgmind._list_tagged_memories(in_space, in_audience, in_tag);
    end if;

    return jsonb_strip_nulls(jsonb_build_object(
        'propagates', max_count <= max_members, 'implies', newest.implies,
        'min_count', min_count, 'max_count', max_count,
        'phrase', coalesce(previous ->> 'phrase', pgmind._normalize_phrase(in_tag)),
        'terms', coalesce(previous ->> 'terms', pgmind._extract_tag_terms(in_tag, stemmer)),
        'member_count', case when newest.member_count < 2 * pgmind._get_max_voters() then newest.member_count end
    ));
end
$$;

-- Returns {tag: rule}: the `previous` rules, rebuilt for the tags of `changed_ids`. Null `changed_ids` rebuilds all.
create or replace function pgmind._build_tag_rules(
    in_space text, in_audience bigint, previous jsonb, changed_ids bigint[], memory_count bigint
) returns jsonb
language plpgsql stable as $$
declare
    stemmer constant regdictionary := pgmind._get_stemmer((pgmind._get_settings(in_space)).language);
begin
    return (
        with affected (tag, changed_count) as (
            select tag, 0 from pgmind._list_space_tags(in_space) as tag where changed_ids is null
            union all
            select g.tag, 1
            from unnest(changed_ids) as c (id)
            cross join pgmind._list_explicit_tags(in_space, c.id) as g (tag)
            union all
            -- A tag that was too common may qualify now that the space has grown.
            select r.key, 0 from jsonb_each(previous) as r where not (r.value -> 'propagates')::boolean
        ),

        rebuilt as materialized (
            select a.tag, pgmind._build_tag_rule(
                in_space, in_audience, a.tag, previous -> a.tag, sum(a.changed_count), memory_count, stemmer
            ) as rule
            from affected as a
            group by a.tag
        )

        select jsonb_strip_nulls(previous || coalesce(jsonb_object_agg(r.tag, r.rule), '{}')) from rebuilt as r
    );
end
$$;
