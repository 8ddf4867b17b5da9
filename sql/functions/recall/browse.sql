-- The sort orders and the author filter of browse. See listing.sql for the two strategies.

-- The memory with this id, if it is in scope and by one of `author_ids`. Null matches every author.
create or replace function pgmind._get_browsable_memory(scope pgmind._filters, author_ids bigint[], in_id bigint)
returns setof pgmind._memory
language sql stable as $$
    select * from pgmind._get_memory_in_scope(scope, in_id) as m
    where author_ids is null or m.author_id = any(author_ids)
$$;

-- A superset of the matching ids, or null if it would exceed `max_count`, in which case a scan soon fills its page.
create or replace function pgmind._list_browse_candidates(scope pgmind._filters, author_ids bigint[], max_count bigint)
returns bigint[]
language plpgsql stable as $$
declare
    ids bigint[];
begin
    if scope.has_conditions then
        ids := pgmind._list_filter_candidates(scope, max_count);
    end if;
    if ids is null and author_ids is not null then
        ids := array(
            select m.id from pgmind._memory as m
            where m.space = scope.space and m.author_id = any(author_ids)
            order by m.author_id, m.created_at
            limit max_count + 1
        );
    end if;
    -- Filters that each match many memories may have a small intersection.
    if coalesce(cardinality(ids) > max_count, true)
        and cardinality(scope.tags) + num_nonnulls(scope.category, author_ids) > 1
    then
        ids := array(
            select m.id
            from (
                select t.id
                from unnest(scope.tags) as required_tag
                cross join unnest(array(
                    select distinct k.memory_id from pgmind._tag as k
                    where k.space = scope.space and k.tag = required_tag
                )) as t (id)
                group by t.id
                having count(*) = cardinality(scope.tags)
            ) as tagged
            cross join pgmind._get_memory(scope.space, tagged.id) as m
            where m.category = coalesce(scope.category, m.category)
                and (author_ids is null or m.author_id = any(author_ids))
            limit max_count + 1
        );
    end if;
    return case when cardinality(ids) <= max_count then ids end;
end
$$;

create or replace function pgmind._compute_sort_keys(
    scope pgmind._filters, author_ids bigint[], ids bigint[], by_strength boolean
) returns table (id bigint, sort_key numeric)
language sql stable as $$
    select m.id, case
        when by_strength
            then (
                select d.strength::numeric from pgmind._memory_detail as d where d.space = scope.space and d.id = m.id
            )
        else extract(epoch from m.created_at)
    end
    from (select distinct unnest(ids)) as listed (id)
    cross join pgmind._get_browsable_memory(scope, author_ids, listed.id) as m
$$;

-- The first `depth` matches of each sorted list: one per audience by strength, or one per author (or for all) by age.
-- `sign` is 1 for ascending order and -1 for descending.
create or replace function pgmind._scan_sorted_memories(
    caller pgmind._caller, scope pgmind._filters, author_ids bigint[], by_strength boolean, sign int, depth bigint
) returns table (id bigint, sort_key numeric)
language plpgsql stable as $$
declare
    query_template constant text := $query$
        select l.id, %1$s from %2$s as l
        where %3$s and exists (select from pgmind._get_browsable_memory($1, $2, l.id) offset 0)
        order by l.%4$I %5$s, l.id %5$s
        limit $4
    $query$;
    list record;
begin
    for list in
        select
            case when a.is_kept then 'pgmind._strengths' else 'pgmind._count_strengths(($1).space, $3)' end as relation,
            'l.state = ''live''' || case
                when a.is_kept then ' and l.space = ($1).space and l.audience = $3 and l.id not in (select unnest($5))'
                else ''
            end as condition,
            a.audience as owner_id,
            case when a.is_kept then pgmind._list_changes_since_snapshot(caller.space, a.audience) end as changed_ids
        from pgmind._list_audiences(caller) as a (audience, is_kept)
        where by_strength
        union all
        select
            'pgmind._memory',
            'l.space = ($1).space and '
            || case when author_id is null then 'l.created_at <= ''infinity''' else 'l.author_id = $3' end,
            author_id,
            null
        from unnest(coalesce(author_ids, '{null}')) as author_id
        where not by_strength
    loop
        return query execute format(
            query_template,
            case when by_strength then 'l.strength::numeric' else 'extract(epoch from l.created_at)' end,
            list.relation,
            list.condition,
            case when by_strength then 'strength' else 'created_at' end,
            case sign when 1 then 'asc' else 'desc' end
        ) using scope, author_ids, list.owner_id, depth, list.changed_ids;
        return query
        select k.id, k.sort_key from pgmind._compute_sort_keys(scope, author_ids, list.changed_ids, true) as k
        cross join pgmind._get_memory(caller.space, k.id) as m
        where m.audience = list.owner_id;
    end loop;
end
$$;

-- The ids of one page of browse, in order.
create or replace function pgmind._list_browse_ids(
    caller pgmind._caller, scope pgmind._filters, agent text, sort text, page_size int, skip int
) returns bigint[]
language plpgsql stable as $$
declare
    stats constant pgmind._corpus_statistics := pgmind._get_corpus_statistics(caller.space, caller.agent_id);
    sign constant int := case when sort in ('oldest', 'weakest') then 1 else -1 end;
    by_strength constant boolean := sort in ('strongest', 'weakest');
    author_ids bigint[];
    listed_ids bigint[];
begin
    scope := pgmind._bind_filters(scope, caller.space, stats.audiences);
    if agent is not null then  -- a revoked agent's name may have been registered again
        author_ids := array(select a.id from pgmind._agent as a where a.space = caller.space and a.name = agent);
    end if;
    -- The sorted lists of strengths hold only the memories that are live now.
    listed_ids := case
        when by_strength and scope.as_of is not null then pgmind._scan_matching_ids(scope)
        else pgmind._list_browse_candidates(scope, author_ids, pgmind._get_listing_threshold(stats))
    end;

    return array(
        select k.id
        from (
            select * from pgmind._compute_sort_keys(scope, author_ids, listed_ids, by_strength)
            where listed_ids is not null
            union all
            select * from pgmind._scan_sorted_memories(
                caller, scope, author_ids, by_strength, sign, page_size::bigint + skip
            )
            where listed_ids is null
        ) as k
        order by sign * k.sort_key, sign * k.id
        limit page_size offset skip
    );
end
$$;
