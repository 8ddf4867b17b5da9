/*
The version model. A version is live from valid_from until it expires or its successor begins: replaced_by names the
successor, and replaced_at the time. Several versions may have one successor, and all of them share a lineage.

A temporary version suspends its predecessors instead of ending them. resumed_during holds the periods in which they
are live again, and is derived from the pointers by _refresh_resumed_periods.
*/

-- Whether following replaced_by from `earlier` reaches `later`.
create or replace function pgmind._is_earlier_version(earlier pgmind._memory, later pgmind._memory) returns boolean
language plpgsql stable as $$
declare
    next_id bigint := earlier.replaced_by;
begin
    if (earlier.lineage = later.lineage) is not true or next_id = later.replaced_by then
        return false;
    end if;
    while next_id <> later.id loop
        select m.replaced_by into next_id from pgmind._get_memory(earlier.space, next_id) as m;
    end loop;
    return next_id is not null;
end
$$;

-- A memory and the versions that follow it, in order.
create or replace function pgmind._list_later_versions(in_space text, in_id bigint) returns bigint[]
language plpgsql stable as $$
declare
    ids bigint[] := '{}';
begin
    while in_id is not null loop
        ids := array_append(ids, in_id);
        select m.replaced_by into in_id from pgmind._get_memory(in_space, in_id) as m;
    end loop;
    return ids;
end
$$;

create or replace function pgmind._list_previous_versions(in_space text, in_id bigint) returns setof pgmind._memory
language sql stable as $$
    select * from pgmind._memory as m where m.space = in_space and m.replaced_by = in_id offset 0
$$;

-- Whether a version is replaced now, and will not be live again.
create or replace function pgmind._is_permanently_replaced(memory pgmind._memory) returns boolean
language sql stable as $$
    select (memory.replaced_at <= pgmind._get_current_time_bound()) is true
        and (memory.resumed_during && tstzrange(now(), null)) is not true
$$;

-- Gives two memories one lineage, and returns it.
create or replace function pgmind._join_lineages(one pgmind._memory, other pgmind._memory) returns bigint
language plpgsql as $$
declare
    joined constant bigint := coalesce(one.lineage, other.lineage, one.id);
begin
    if other.lineage <> joined then
        update pgmind._memory as m set lineage = joined where m.space = one.space and m.lineage = other.lineage;
    elsif one.lineage is null or other.lineage is null then
        update pgmind._memory as m set lineage = joined
        where m.space = one.space and m.id in (one.id, other.id) and m.lineage is distinct from joined;
    end if;
    return joined;
end
$$;

-- The versions whose resumed_during is out of date, with its correct value. A version resumes whenever none of the
-- temporary versions that directly follow it is in effect, until the first permanent one begins.
create or replace function pgmind._find_changed_resumed_periods(in_space text, in_lineage bigint)
returns table (id bigint, resumed_during tstzmultirange)
language sql stable as $$
    with recursive periods (id, is_temporary, expires_at, uncovered, resumed_during) as (
        select m.id, true, m.expires_at, multirange(tstzrange(null, m.replaced_at)), null::tstzmultirange
        from pgmind._memory as m
        where m.space = in_space and m.lineage = in_lineage and m.is_temporary
            and not exists (select from pgmind._get_memory(in_space, m.replaced_by) as s where s.is_temporary)
        union all
        select
            p.id, p.is_temporary, p.expires_at, u.uncovered,
            nullif(
                u.uncovered * multirange(tstzrange(p.replaced_at, null)) * multirange(tstzrange(null, p.expires_at)),
                '{}'
            )
        from periods as s
        cross join pgmind._list_previous_versions(in_space, s.id) as p
        cross join lateral (
            select s.uncovered - multirange(tstzrange(p.replaced_at, greatest(p.replaced_at, s.expires_at)))
        ) as u (uncovered)
        where s.is_temporary
    )

    select v.id, range_agg(v.expected) as resumed_during
    from (
        select p.id, unnest(p.resumed_during), null::tstzrange from periods as p
        union all
        select m.id, null, unnest(m.resumed_during) from pgmind._memory as m
        where m.space = in_space and m.lineage = in_lineage and m.resumed_during is not null
    ) as v (id, expected, stored)
    group by v.id
    having coalesce(range_agg(v.expected), '{}') <> coalesce(range_agg(v.stored), '{}')
$$;

create or replace function pgmind._refresh_resumed_periods(in_space text, in_lineage bigint) returns void
language plpgsql as $$
declare
    changed record;
begin
    for changed in
        select * from pgmind._find_changed_resumed_periods(in_space, in_lineage)
    loop
        update pgmind._memory as m set resumed_during = nullif(changed.resumed_during, '{}')
        where m.space = in_space and m.id = changed.id;
        perform pgmind._refresh_match_keys(in_space, changed.id);
    end loop;
end
$$;

-- Sets or clears a version's successor, and updates what is derived from that.
create or replace function pgmind._set_successor(
    memory pgmind._memory, successor pgmind._memory, moment timestamptz, is_explicit boolean
) returns void
language plpgsql as $$
declare
    joined bigint := memory.lineage;
begin
    if successor.id is not null then
        joined := pgmind._join_lineages(memory, successor);
    end if;
    update pgmind._memory as m
    set replaced_by = successor.id, replaced_at = moment, is_replacement_explicit = is_explicit
    where m.space = memory.space and m.id = memory.id;
    if memory.is_temporary or successor.is_temporary or memory.resumed_during is not null then
        perform pgmind._refresh_resumed_periods(memory.space, joined);
    end if;
    perform pgmind._refresh_match_keys(memory.space, memory.id);
end
$$;

/*
Makes `new_id` the successor of `old_id` from `moment` on, or of the temporary version that suspends it. `order_time`
is the statement time of the replacement. False if the old version has ended by then, or if it follows the new one.
*/
create or replace function pgmind._replace_version(
    caller pgmind._caller, old_id bigint, new_id bigint, moment timestamptz, order_time timestamptz, is_explicit boolean
) returns boolean
language plpgsql as $$
declare
    old pgmind._memory := pgmind._read_memory(caller.space, old_id);
    new pgmind._memory := pgmind._read_memory(caller.space, new_id);
    old_successor pgmind._memory := pgmind._read_memory(caller.space, old.replaced_by);
begin
    while old.replaced_at <= order_time loop
        if old_successor.id = new_id or old_successor.is_temporary is not true then
            return false;
        end if;
        old := old_successor;
        old_successor := pgmind._read_memory(caller.space, old.replaced_by);
    end loop;
    if old.id = new_id or new.audience not in (0, old.audience) or pgmind._is_earlier_version(new, old) then
        return false;
    end if;

    perform pgmind._set_successor(old, new, greatest(moment, least(old.valid_from, now())), is_explicit);
    -- The new version takes the old one's place before its former successor, unless a rule decides that.
    if old_successor.id <> new_id and new.replaced_at is null and old_successor.audience in (0, new.audience)
        and (is_explicit or old.is_replacement_explicit or new.is_temporary)
    then
        new := pgmind._read_memory(caller.space, new_id);
        old_successor := pgmind._read_memory(caller.space, old_successor.id);
        if not pgmind._is_earlier_version(old_successor, new) then
            perform pgmind._set_successor(
                new, old_successor, old.replaced_at, is_explicit or old.is_replacement_explicit
            );
        end if;
    end if;
    perform pgmind._propagate_to_successors(caller.space, old.id);
    perform pgmind._write_audit_log(caller, 'replaced', array[old.id]);
    return true;
end
$$;

-- Replaces a memory that the caller named. If it has a successor already, the later of the two replaces the earlier.
create or replace function pgmind._supersede_version(
    caller pgmind._caller, old_id bigint, new_id bigint, moment timestamptz, order_time timestamptz, label text
) returns boolean
language plpgsql as $$
declare
    old pgmind._memory := pgmind._read_memory(caller.space, old_id);
    new constant pgmind._memory := pgmind._read_memory(caller.space, new_id);
begin
    if old.id is null or not pgmind._can_modify(caller, old.audience, old.author_id) then
        perform pgmind._raise_not_found(old_id, label);
    elsif new.audience not in (0, old.audience) then
        perform pgmind._raise_error('denied',
            format('%sa private memory can''t supersede memory %s, which others can read', label, old_id));
    elsif pgmind._is_earlier_version(old, new) then
        return false;
    end if;

    while old.replaced_at <= order_time and old.replaced_by is not null loop
        old := pgmind._read_memory(caller.space, old.replaced_by);
    end loop;
    if old.id = new_id or not pgmind._can_modify(caller, old.audience, old.author_id) then
        return false;
    elsif new.is_temporary and old.content = new.content then  -- this is how a caller shortens an expiry
        update pgmind._memory as m set is_temporary = false where m.space = caller.space and m.id = new_id;
    end if;
    return pgmind._replace_version(caller, old.id, new_id, moment, order_time, true);
end
$$;
