-- Stable, so that each count reads one snapshot while writers continue.
create or replace function pgmind._count_problems(in_space text, part text) returns bigint
language plpgsql stable as $$
begin
    case part
        when 'keywords' then return pgmind._count_keyword_problems(in_space);
        when 'vectors' then return (select count(*) from pgmind._find_invalid_vectors(in_space));
        when 'statistics' then return pgmind._count_statistics_problems(in_space);
        when 'threads' then return pgmind._count_thread_problems(in_space);
        when 'links' then return (select count(*) from pgmind._find_invalid_links(in_space));
        when 'sequences' then return (select count(*) from pgmind._find_lagging_sequences(in_space));
        when 'names' then return pgmind._count_name_problems(in_space);
        when 'metadata' then return (select count(*) from pgmind._find_invalid_metadata_values(in_space));
        when 'versions' then return (select count(*) from pgmind._find_invalid_versions(in_space));
        when 'match_keys' then return (select count(*) from pgmind._find_invalid_match_keys(in_space));
        when 'updates' then return (select count(*) from pgmind._find_invalid_updates(in_space));
        when 'edges' then return (select count(*) from pgmind._find_invalid_edges(in_space)) + (
            -- A search would fail on a vector with the wrong dimensions.
            select case when count(*) = 0 then pgmind._count_isolated_memories(in_space) else 0 end
            from pgmind._find_invalid_vectors(in_space)
        );
    end case;
end
$$;

-- Includes the spaces of the derived tables, which may hold orphaned rows of a space that has no memories.
create or replace function pgmind._list_spaces_to_check() returns setof text
language sql stable as $$
    select space from pgmind._space
    union select space from pgmind._agent
    union select distinct space from pgmind._audit
    union select space from pgmind._corpus
    union select distinct space from pgmind._term
    union select distinct space from pgmind._posting
    union select distinct space from pgmind._vector
    union select distinct space from pgmind._name
    union select distinct space from pgmind._edge
    union select distinct space from pgmind._link
    order by 1
$$;

create or replace function pgmind._check_space(in_space text, repair boolean)
returns table (part text, problems bigint, repaired boolean)
language plpgsql as $$
declare
    -- Each part depends only on those before it.
    parts constant text[] := '{keywords,vectors,statistics,threads,links,names,edges,versions,match_keys,updates,'
        'metadata,sequences}';
    counts bigint[] := array(select pgmind._count_problems(in_space, p) from unnest(parts) as p);
    is_repairing constant boolean := repair is true and 0 < any(counts);
begin
    if is_repairing then
        perform pgmind._lock_and_get_memory((in_space, null, true)::pgmind._caller, null);
        for n in 1 .. cardinality(parts) loop
            -- A repair can reveal a problem in a later part.
            if counts[n] > 0 or 0 < any(counts[:n]) and pgmind._count_problems(in_space, parts[n]) > 0 then
                perform pgmind._repair_part(in_space, parts[n]);
            end if;
        end loop;
    end if;

    return query
    select f.part, f.problems, case when is_repairing then pgmind._count_problems(in_space, f.part) = 0 else false end
    from unnest(parts, counts) as f (part, problems)
    where f.problems > 0;
end
$$;
