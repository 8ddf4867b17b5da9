-- Reads the tag statistics that views/3_statistics.sql computes.

-- Whether a memory that the caller can read has the tag.
create or replace function pgmind._is_tag_in_use(caller pgmind._caller, in_tag text) returns boolean
language plpgsql stable as $$
begin
    return exists (
        select from pgmind._tag as t
        cross join pgmind._get_memory_state(caller.space, t.memory_id) as m
        where t.space = caller.space and t.tag = in_tag and pgmind._can_read(m.audience, caller.agent_id)
    );
end
$$;

-- The materialized counts identify a tag by its hash, so they are matched with the space's current tags for the names.
create or replace function pgmind._list_tag_statistics(
    caller pgmind._caller, top_k int, tags text[], in_category text, in_agent text
) returns table (tag text, memories bigint, gained bigint, travels boolean, implies text[])
language plpgsql stable as $$
declare
    hashes constant bigint[] := pgmind._parse_statistics_filters(caller.space, tags, in_category);
    rules constant jsonb := (
        select pgmind._filter_propagating_rules(p.rules) from pgmind._retag_state as p
        where p.space = caller.space and p.audience = 0
    );
begin
    perform pgmind._check_top_k(top_k);
    return query
    with counted (tag_hash, memories, inferred_count, tag) as (
        select f.tag_hash, f.memories, f.inferred_count, null
        from pgmind._list_audiences(caller) as a
        cross join lateral (
            select t.category, t.agent, t.tag_hash, t.memories, t.inferred_count from pgmind._tag_statistics as t
            where a.is_kept and hashes = '{}' and t.space = caller.space and t.audience = a.audience
            union all
            select u.category, u.agent, t.hash, u.memories, u.memories * (t.hash <> all(u.explicit_tag_hashes))::int
            from pgmind._list_unsummed_memories(caller.space, a.audience, a.is_kept, hashes) as u
            cross join unnest(u.tag_hashes) as t (hash)
            where u.state = 'live'
        ) as f
        where f.category = coalesce(in_category, f.category) and f.agent = coalesce(in_agent, f.agent)
        union all
        select pgmind._hash_tag(caller.space, t), null, null, t from pgmind._list_space_tags(caller.space) as t
    ),

    named as (
        select min(n.tag) as tag, sum(n.memories)::bigint as memories, sum(n.inferred_count)::bigint as inferred_count
        from counted as n
        group by n.tag_hash
        having sum(n.memories) > 0
        order by 2 desc, 1
        offset 0
    )

    select n.tag, n.memories, n.inferred_count, coalesce(rules ? n.tag, false), array(
        select i.tag from jsonb_object_keys(rules -> n.tag -> 'implies') as i (tag)
        where rules ? i.tag and pgmind._is_tag_in_use(caller, i.tag)
        order by 1
    )
    from named as n
    where pgmind._is_tag_in_use(caller, n.tag)
    order by n.memories desc, n.tag
    limit top_k;
end
$$;
