-- The `versions` and `match_keys` parts of check.

-- The memories whose successor is missing, in another lineage or hidden from their readers, or is part of a cycle.
create or replace function pgmind._find_broken_successors(in_space text) returns setof bigint
language sql stable as $$
    with recursive pointers as materialized (
        select m.id,
            (s.lineage = m.lineage and s.audience in (0, m.audience) and m.replaced_at is not null) is true as is_valid
        from pgmind._memory as m
        left join lateral (select * from pgmind._get_memory(in_space, m.replaced_by)) as s on true
        where m.space = in_space and m.replaced_by is not null
    ),

    -- Every version that is not in or before a cycle is reached from the end of its history.
    reached (id) as (
        select m.id from pgmind._memory as m
        where m.space = in_space and m.lineage is not null and m.replaced_by is null
        union
        select p.id from pointers as p where not p.is_valid
        union
        select p.id from reached as r cross join pgmind._list_previous_versions(in_space, r.id) as p
    )

    select p.id from pointers as p where not p.is_valid
    union all
    (select p.id from pointers as p except select r.id from reached as r)
$$;

-- For each external_id with several last versions in one audience, each but the latest, and the one after it.
create or replace function pgmind._find_duplicate_records(in_space text) returns table (id bigint, next_id bigint)
language sql stable as $$
    select * from (
        select m.id, lead(m.id) over (partition by m.external_id, m.audience order by m.valid_from, m.id) as next_id
        from pgmind._memory as m
        where m.space = in_space and m.external_id is not null and m.replaced_at is null
    ) as records
    where records.next_id is not null
$$;

create or replace function pgmind._list_temporary_lineages(in_space text) returns setof bigint
language sql stable as $$
    select distinct m.lineage from pgmind._memory as m
    where m.space = in_space and m.lineage is not null and (m.is_temporary or m.resumed_during is not null)
$$;

create or replace function pgmind._find_invalid_versions(in_space text) returns setof bigint
language sql stable as $$
    select pgmind._find_broken_successors(in_space)
    union
    select d.id from pgmind._find_duplicate_records(in_space) as d
    union
    select p.id from pgmind._list_temporary_lineages(in_space) as l (lineage)
    cross join pgmind._find_changed_resumed_periods(in_space, l.lineage) as p
$$;

-- A version with a broken successor stays replaced, and restore can make it live.
create or replace function pgmind._repair_versions(in_space text) returns void
language plpgsql as $$
declare
    broken_ids constant bigint[] := array(select pgmind._find_broken_successors(in_space));
    duplicate record;
    successor pgmind._memory;
begin
    update pgmind._memory as m set replaced_by = null where m.space = in_space and m.id = any(broken_ids);
    for duplicate in select * from pgmind._find_duplicate_records(in_space) loop
        successor := pgmind._read_memory(in_space, duplicate.next_id);
        perform pgmind._set_successor(
            pgmind._read_memory(in_space, duplicate.id), successor, successor.valid_from, true
        );
    end loop;
    perform pgmind._refresh_resumed_periods(in_space, l.lineage)
    from pgmind._list_temporary_lineages(in_space) as l (lineage);
end
$$;

-- The memories without their statement key or with a wrong end, and the ids of match keys without a memory.
create or replace function pgmind._find_invalid_match_keys(in_space text) returns setof bigint
language sql stable as $$
    select m.id
    from pgmind._memory as m
    cross join pgmind._compute_match_keys(
        m.audience, m.speaker, m.content, m.mentioned_days, m.discovered_on
    ) as expected
    where m.space = in_space and m.thread is null
        and m.id > coalesce((select s.unindexed_through_id from pgmind._space as s where s.space = in_space), 0)
        and (
            select bool_or(k.key = expected.index_keys[1]) and bool_and(k.key = any(expected.index_keys))
                and bool_and(k.ends_at = pgmind._get_version_end(m))
            from pgmind._match_key as k
            where k.space = in_space and k.memory_id = m.id
        ) is not true
    union
    select k.memory_id from pgmind._match_key as k
    where k.space = in_space and not exists (select from pgmind._get_memory(in_space, k.memory_id))
$$;
