-- Reads the statistics of views/3_statistics.sql, and corrects them for the changes since the last refresh.

-- Validates the filters of overview and tag_statistics, and returns the hashes of `tags`.
create or replace function pgmind._parse_statistics_filters(in_space text, tags text[], category text) returns bigint[]
language plpgsql stable as $$
begin
    perform pgmind._check_category(category);
    return array(
        select pgmind._hash_tag(in_space, t) from unnest(case when tags <> '{}' then pgmind._parse_tags(tags) end) as t
    );
end
$$;

-- The snapshot rows that have all of `hashes`. GIN supports only bitmap scans, and the space and audience are compared
-- in a form that no index serves, so that the plan reads only the GIN index.
create or replace function pgmind._count_tagged_snapshot_rows(in_space text, in_audience bigint, hashes bigint[])
returns setof pgmind._memory_group
language plpgsql stable set enable_bitmapscan = on set enable_indexscan = off as $$
begin
    return query
    select s.state, s.category, s.agent, s.band, s.tag_hashes, s.explicit_tag_hashes, count(*)
    from pgmind._strengths as s
    where s.tag_hashes <> '{}' and s.tag_hashes @> hashes and (s.space = in_space and s.audience = in_audience) is true
    group by s.state, s.category, s.agent, s.band, s.tag_hashes, s.explicit_tag_hashes;
end
$$;

/*
The memories with all of `hashes` that the materialized sums don't account for. Without a snapshot those are all of
them. The sums have no tag filter, so with `hashes` they are the matching snapshot rows. A changed memory's snapshot
row has a count of -1.
*/
create or replace function pgmind._list_unsummed_memories(
    in_space text, in_audience bigint, has_snapshot boolean, hashes bigint[]
) returns setof pgmind._memory_group
language plpgsql stable as $$
begin
    if not has_snapshot then
        return query
        select s.state, s.category, s.agent, s.band, s.tag_hashes, s.explicit_tag_hashes, 1::bigint
        from (select * from pgmind._count_strengths(in_space, in_audience) offset 0) as s
        where s.tag_hashes @> hashes;
        return;
    elsif hashes <> '{}' then
        return query select * from pgmind._count_tagged_snapshot_rows(in_space, in_audience, hashes);
    end if;
    return query
    select correction.*
    from unnest(pgmind._list_changes_since_snapshot(in_space, in_audience)) as changed (id)
    cross join lateral (
        select s.state, s.category, s.agent, s.band, s.tag_hashes, s.explicit_tag_hashes, -1::bigint
        from pgmind._strengths as s
        where s.space = in_space and s.audience = in_audience and s.id = changed.id
        union all
        select s.state, s.category, s.agent, s.band, s.tag_hashes, s.explicit_tag_hashes, 1
        from pgmind._count_strengths(in_space, in_audience) as s
        where s.id = changed.id
        offset 0
    ) as correction
    where correction.tag_hashes @> hashes;
end
$$;

create or replace function pgmind._count_facets(caller pgmind._caller, tags text[], in_category text, in_agent text)
returns table (facet text, value text, memories bigint)
language plpgsql stable as $$
declare
    hashes constant bigint[] := pgmind._parse_statistics_filters(caller.space, tags, in_category);
begin
    return query
    with groups as (
        select g.state, g.category, g.agent, g.band, a.audience = 0 as is_shared, sum(g.memories) as memories
        from pgmind._list_audiences(caller) as a
        cross join lateral (
            select o.state, o.category, o.agent, o.band, o.memories from pgmind._overview as o
            where a.is_kept and hashes = '{}' and o.space = caller.space and o.audience = a.audience
            union all
            select u.state, u.category, u.agent, u.band, u.memories
            from pgmind._list_unsummed_memories(caller.space, a.audience, a.is_kept, hashes) as u
        ) as g
        where g.category = coalesce(in_category, g.category) and g.agent = coalesce(in_agent, g.agent)
        group by 1, 2, 3, 4, 5
    )

    select f.facet, nullif(f.value, ''), sum(g.memories)::bigint
    from groups as g
    cross join lateral (
        values
        ('state', g.state), ('category', g.category), ('agent', g.agent), ('strength', g.band),
        ('visibility', case when g.is_shared then 'shared' else 'private' end)
    ) as f (facet, value)
    where g.state = 'live' or f.facet = 'state'
    group by f.facet, f.value
    having sum(g.memories) > 0
    order by f.facet, f.value;
end
$$;
