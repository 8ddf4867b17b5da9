-- Listing the memories that a selective filter matches, from that filter's index.

/*
A superset of the ids without any of `exclude_tags`: those that were stored without them, since a memory keeps every tag
of its tags_origin. It visits each distinct tags_origin once. Null if there are too many of those, or of the ids.
*/
create or replace function pgmind._list_unexcluded_tag_sets(in_space text, exclude_tags text[], max_count bigint)
returns bigint[]
language plpgsql stable set enable_sort = off as $$
declare
    ids_per_tag_set constant int := 8;  -- listing this many ids costs as much as one index descent
    tag_set record;
    next_hash bigint := -9223372036854775808;
    ids bigint[] := '{}';
begin
    for tag_set_index in 0 .. max_count / ids_per_tag_set loop
        select hash_array_extended(m.tags_origin, 0) as hash, m.tags_origin && exclude_tags as is_excluded into tag_set
        from pgmind._memory as m
        where m.space = in_space and hash_array_extended(m.tags_origin, 0) >= next_hash
        order by hash_array_extended(m.tags_origin, 0)
        limit 1;
        if not found then
            return ids;
        elsif not tag_set.is_excluded then
            ids := ids || array(
                select m.id from pgmind._memory as m
                where m.space = in_space and hash_array_extended(m.tags_origin, 0) between tag_set.hash and tag_set.hash
                order by hash_array_extended(m.tags_origin, 0)
                limit max_count + 1 - cardinality(ids)
            );
        end if;
        exit when cardinality(ids) > max_count or tag_set.hash = 9223372036854775807;
        next_hash := tag_set.hash + 1;
    end loop;
    return null;
end
$$;

-- A superset of the matching ids: the intersection of the filters whose index has at most `max_count`. Null if there is
-- no such filter. An id may occur more than once.
create or replace function pgmind._list_filter_candidates(filters pgmind._filters, max_count bigint)
returns bigint[]
language plpgsql stable as $$
declare
    filter_ids bigint[];
    ids bigint[];
begin
    for filter_ids in
        select array(
            select t.memory_id from pgmind._tag as t where t.space = filters.space and t.tag = required_tag
            limit max_count + 1
        )
        from unnest(filters.tags) as required_tag
        union all
        select array(
            select t.memory_id from pgmind._tag as t where t.space = filters.space and t.tag = any(filters.any_tags)
            order by t.tag
            limit max_count + 1
        )
        where filters.any_tags is not null
        union all
        select array(
            select m.id from pgmind._memory as m
            where m.space = filters.space
                and m.created_at
                between coalesce(filters.since, '-infinity') and coalesce(filters.until, 'infinity')
            order by m.created_at
            limit max_count + 1
        )
        where num_nonnulls(filters.since, filters.until) > 0
        union all
        select array(
            select m.id from pgmind._memory as m
            where m.space = filters.space and m.valid_from <= filters.as_of
            order by m.valid_from
            limit max_count + 1
        )
        where filters.as_of is not null
        union all
        select array(
            select m.id from pgmind._memory as m
            where m.space = filters.space and m.discovered_on
                between coalesce(filters.discovered_since, '-infinity')
                and coalesce(filters.discovered_until, 'infinity')
            order by m.discovered_on
            limit max_count + 1
        )
        where num_nonnulls(filters.discovered_since, filters.discovered_until) > 0
        union all
        select array(
            select m.id from pgmind._memory as m
            where m.space = filters.space and m.thread = filters.thread collate "C"
            order by m.audience, m.turn
            limit max_count + 1
        )
        where filters.thread is not null
        union all
        select array(
            select m.id from pgmind._memory as m where m.space = filters.space and m.speaker = filters.speaker
            limit max_count + 1
        )
        where filters.speaker is not null
        union all
        select array(
            select m.id from pgmind._memory as m
            where m.space = filters.space and hashtext(m.source) = hashtext(filters.source)
            limit max_count + 1
        )
        where filters.source is not null
        union all
        select pgmind._list_equal_metadata(filters.space, filters.metadata, null, max_count + 1)
        where filters.metadata is not null
        union all
        select coalesce(  -- GIN also intersects equalities, and distinguishes long strings
            pgmind._list_metadata_path_matches(filters.space, filters.metadata_path, max_count),
            case when filters.time_zone is null then
                pgmind._list_equal_metadata(filters.space, null, filters.metadata_path, max_count + 1)
            end
        )
        where filters.metadata_path is not null
        union all
        select pgmind._list_unexcluded_tag_sets(filters.space, filters.exclude_tags, max_count)
        where filters.exclude_tags is not null
        union all
        -- Without a category, this lists the caller's audiences.
        select array(
            select m.id from pgmind._memory as m
            where m.space = filters.space and m.audience = any(filters.audiences)
                and m.category between coalesce(filters.category, 'a') and coalesce(filters.category, 'z')
            order by m.audience, m.category
            limit max_count + 1
        )
        where filters.category is not null or filters.has_conditions is not true
    loop
        if cardinality(filter_ids) <= max_count then
            ids := case
                when ids is null then filter_ids else array(select unnest(ids) intersect select unnest(filter_ids))
            end;
        end if;
    end loop;
    return ids;
end
$$;

-- The ids without any of exclude_tags, by a merge of two index-only scans.
create or replace function pgmind._list_unexcluded_ids(filters pgmind._filters) returns bigint[]
language plpgsql stable set enable_nestloop = off set enable_hashjoin = off set enable_sort = off as $$
declare
    in_space constant text := filters.space;
    exclude_tags constant text[] := filters.exclude_tags;
    inferred_tags constant boolean := filters.inferred_tags;
begin
    return array(
        select m.id from pgmind._memory as m
        where m.space = in_space and not exists (
            select from pgmind._tag as t
            where t.space = in_space and t.memory_id = m.id
                and (t.tag = any(exclude_tags) and (inferred_tags or not t.is_inferred)) is true
        )
    );
end
$$;

-- The ids that match, by reading the whole space. For filters that no single index makes selective.
create or replace function pgmind._scan_matching_ids(filters pgmind._filters) returns bigint[]
language plpgsql stable as $$
declare
    unexcluded_ids bigint[];
begin
    if filters.exclude_tags is not null then
        unexcluded_ids := pgmind._list_unexcluded_ids(filters);
        filters.exclude_tags := null;
        return array(
            select m.id from unnest(unexcluded_ids) as listed (id)
            cross join pgmind._get_memory_in_scope(filters, listed.id) as m
        );
    end if;
    return array(
        select m.id from pgmind._memory as m
        where m.space = filters.space and pgmind._get_exclusion_reason(filters, m) is null
        order by m.id
    );
end
$$;
