-- Dormancy: a weak memory stays active while it has a strong neighbour that all of its readers can read.

-- The strengths of `ids` and their close neighbours, or of the whole space if `ids` is null.
create or replace function pgmind._compute_strengths(in_space text, ids bigint[])
returns table (id bigint, audience bigint, strength float8, pinned boolean, dormant boolean, state text)
language sql stable as $$
    select d.id, d.audience, d.strength, d.pinned, d.dormant, d.state
    from pgmind._memory_detail as d
    where ids is null and d.space = in_space
    union all
    select d.id, d.audience, d.strength, d.pinned, d.dormant, d.state
    from (
        select unnest(ids)
        union
        select n.id from unnest(ids) as i (id) cross join pgmind._list_close_neighbours(in_space, i.id) as n
    ) as selected (id)
    cross join lateral (
        select d.id, d.audience, d.strength, d.pinned, d.dormant, d.state from pgmind._memory_detail as d
        where d.space = in_space and d.id = selected.id
        offset 0
    ) as d
$$;

-- Marks a memory dormant if its strength is below `dormant_below` and it has no strong neighbour, and active otherwise.
-- Null `ids` means the whole space.
create or replace function pgmind._update_dormancy(in_space text, ids bigint[], dormant_below float8)
returns jsonb
language plpgsql as $$
declare
    min_support_strength constant float8 := greatest(0.15, dormant_below);
    dormant_count bigint;
    reactivated_count bigint;
begin
    with strengths as materialized (
        select * from pgmind._compute_strengths(in_space, ids)
    ),

    -- A row for each memory, and one more for each strong neighbour that it has.
    facts as (
        select
            v.id, v.audience, v.dormant, v.strength < dormant_below and not v.pinned as is_weak,
            null::bigint as supporter
        from strengths as v
        where ids is null or v.id in (select unnest(ids))
        union all
        select n.id, null, null, null, v.audience
        from strengths as v
        cross join pgmind._list_close_neighbours(in_space, v.id) as n
        where v.strength >= min_support_strength and v.state = 'live'
            and exists (select from strengths as w where w.strength < dormant_below)
    ),

    decisions as (
        select
            f.id, bool_or(f.dormant) as dormant,
            bool_or(f.is_weak)
            and not array[0, max(f.audience)] && array_agg(f.supporter) as is_dormant
        from facts as f
        group by f.id
    ),

    written as (
        insert into pgmind._usage (space, memory_id, dormant_at)
        select in_space, v.id, case when v.is_dormant then clock_timestamp() end
        from decisions as v
        where case
            when v.is_dormant <> v.dormant then exists (select from pgmind._lock_memory_key(in_space, v.id))
        end
        on conflict (space, memory_id) do update set dormant_at = excluded.dormant_at
        returning dormant_at
    )

    select count(w.dormant_at), count(*) - count(w.dormant_at) into dormant_count, reactivated_count
    from written as w;
    return jsonb_build_object('slept', dormant_count, 'woke', reactivated_count);
end
$$;

-- Records the days on which the space was written to after the audit entry `after_id`. A memory that is already weak
-- when stored, as in a backfill, goes dormant without waiting for the daily decay task.
create or replace function pgmind._process_new_memories(in_space text, after_id bigint, dormant_below float8)
returns jsonb
language plpgsql as $$
declare
    weak_ids bigint[];
begin
    perform pgmind._record_active_days(in_space, array(
        select distinct a.happened_at from pgmind._audit as a
        where a.space = in_space and a.id > after_id and a.action in ('stored', 'reinforced')
    ));
    if after_id > 0 then  -- on the first run, the daily decay task follows
        weak_ids := array(
            select distinct a.subject_id from pgmind._audit as a
            where a.space = in_space and a.id > after_id and dormant_below > (
                select d.strength from pgmind._memory_detail as d where d.space = in_space and d.id = a.subject_id
            )
        );
    end if;
    return case when weak_ids <> '{}' then pgmind._update_dormancy(in_space, weak_ids, dormant_below) end;
end
$$;
