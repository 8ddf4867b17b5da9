-- Evaluating a call's filters against one memory.

-- The name of the first tag filter that the memory fails, or null.
create or replace function pgmind._get_failed_tag_filter(
    in_space text, in_id bigint, tags_origin text[], tags text[], any_tags text[], exclude_tags text[],
    inferred_tags boolean
) returns text
language plpgsql stable as $$
declare
    memory_tags text[] := tags_origin;
begin
    -- A memory keeps every tag of its tags_origin, so those often decide without a query.
    if not tags <@ tags_origin or not any_tags && tags_origin or not exclude_tags && tags_origin then
        memory_tags := array(
            select t.tag collate "default" from pgmind._tag as t
            where t.space = in_space and t.memory_id = in_id and (inferred_tags or not t.is_inferred)
        );
    end if;
    return case
        when not tags <@ memory_tags then 'tags'
        when not any_tags && memory_tags then 'any_tags'
        when exclude_tags && memory_tags then 'exclude_tags'
    end;
end
$$;

-- As @@, which fails if it compares a time that has an offset with one that has none. The latter is in `time_zone`.
create or replace function pgmind._match_in_time_zone(metadata jsonb, metadata_path jsonpath, time_zone text)
returns boolean
language plpgsql stable set timezone = 'UTC' as $$
declare
    applied_setting text;
begin
    applied_setting := set_config('timezone', time_zone, true);  -- until this function returns
    return jsonb_path_match_tz(metadata, metadata_path, silent => true) is true;
end
$$;

-- Why `filters` exclude the memory, or null if they match it. The state is tested last, so `replaced` implies that
-- every other condition holds.
create or replace function pgmind._get_exclusion_reason(filters pgmind._filters, memory pgmind._memory) returns text
language sql stable as $$
    select coalesce(
        case
            when memory.audience <> all(filters.audiences) then 'access'
            when filters.has_conditions then case
                when memory.category <> filters.category then 'category'
                when memory.created_at < filters.since then 'since'
                when memory.created_at > filters.until then 'until'
                when memory.discovered_on < filters.discovered_since then 'discovered_since'
                when memory.discovered_on > filters.discovered_until then 'discovered_until'
                when coalesce(memory.thread, '') <> filters.thread collate "C" then 'thread'
                when coalesce(memory.speaker, '') <> filters.speaker then 'speaker'
                when memory.source <> filters.source then 'source'
                when not memory.metadata @> filters.metadata then 'metadata'
                when case
                    when filters.time_zone is not null
                        then not pgmind._match_in_time_zone(memory.metadata, filters.metadata_path, filters.time_zone)
                    when filters.metadata_path is not null then (memory.metadata @@ filters.metadata_path) is not true
                end then 'metadata_path'
                when coalesce(filters.tags, filters.any_tags, filters.exclude_tags) is not null
                    then pgmind._get_failed_tag_filter(
                        memory.space, memory.id, memory.tags_origin, filters.tags, filters.any_tags,
                        filters.exclude_tags, filters.inferred_tags
                    )
            end
        end,
        case when filters.extra_states is null or pgmind._get_state(memory, filters.as_of) <> all(filters.extra_states)
            then nullif(pgmind._get_state(memory, filters.as_of), 'live')
        end
    )
$$;

-- The memory with this id, if `filters` match it.
create or replace function pgmind._get_memory_in_scope(filters pgmind._filters, in_id bigint)
returns setof pgmind._memory
language sql stable as $$
    select * from pgmind._memory as m
    where m.space = filters.space and m.id = in_id and pgmind._get_exclusion_reason(filters, m) is null
    offset 0
$$;
