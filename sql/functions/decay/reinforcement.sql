-- Reinforcement. It propagates along the graph, but never from a private memory to another audience's.

-- The linked memories, and the neighbours at or above the model's `related` cosine.
create or replace function pgmind._list_close_neighbours(in_space text, in_id bigint)
returns table (id bigint, weight real)
language sql stable as $$
    select n.id, max(n.weight)
    from (
        select e.id, e.weight from pgmind._list_edges(in_space, in_id) as e
        where e.weight >= (select m.related from pgmind._get_current_model() as m)
        union all
        select l.id, l.weight from pgmind._list_links(in_space, in_id) as l
    ) as n
    group by n.id
$$;

create or replace function pgmind._record_active_days(in_space text, timestamps timestamptz[]) returns void
language plpgsql as $$
begin
    insert into pgmind._active_day (space, day)
    select distinct in_space, (instant at time zone 'UTC')::date from unnest(timestamps) as instant
    on conflict do nothing;
end
$$;

-- Applies one batch of _recall_log to _usage. A hit gains one recall, restarts its decay and stops being dormant. Its
-- close neighbours gain a fraction of a recall.
create or replace function pgmind._apply_recall_log(in_space text) returns jsonb
language plpgsql as $$
declare
    neighbour_fraction constant float8 := 0.25;
    batch_size constant int := 100000;
    entries pgmind._recall_log[];
    reinforced_count bigint;
begin
    with deleted as (
        delete from pgmind._recall_log as u
        where u.space = in_space
            and u.ctid = any(array(
                select b.ctid from pgmind._recall_log as b where b.space = in_space limit batch_size
            ))
        returning u
    )
    select array_agg(t.u) into entries from deleted as t;
    if entries is null then
        return null;
    end if;
    perform pgmind._record_active_days(in_space, array(select u.used_at from unnest(entries) as u));

    with hits as materialized (
        select h.*, m.audience
        from (
            select i.id, count(*) as recalls, max(u.used_at) as used_at
            from unnest(entries) as u
            cross join unnest(u.memory_ids) as i (id)
            group by i.id
        ) as h
        cross join pgmind._get_memory_state(in_space, h.id) as m
    ),

    credits as (
        select h.id, h.recalls::float8, h.used_at from hits as h
        union all
        select n.id, h.recalls * neighbour_fraction * least(n.weight, 1), null
        from hits as h
        cross join pgmind._list_close_neighbours(in_space, h.id) as n
        cross join pgmind._get_memory_state(in_space, n.id) as m
        where m.is_live and pgmind._can_read(h.audience, m.audience)
    )

    insert into pgmind._usage as u (space, memory_id, recalls, last_used_at)
    select in_space, c.id, sum(c.recalls), max(c.used_at)
    from credits as c
    group by c.id
    having exists (select from pgmind._lock_memory_key(in_space, c.id))
    on conflict (space, memory_id) do update set
        recalls = u.recalls + excluded.recalls,
        last_used_at = greatest(u.last_used_at, excluded.last_used_at),
        dormant_at = case when excluded.last_used_at is null then u.dormant_at end;
    get diagnostics reinforced_count = row_count;

    return jsonb_build_object('recalls', cardinality(entries), 'memories', reinforced_count);
end
$$;
