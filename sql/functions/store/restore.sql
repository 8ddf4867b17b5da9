-- Undoes a replacement.

-- Records that `successor_id` does not outdate `predecessor_id`, so that no rule or model joins them again.
create or replace function pgmind._dismiss_update(in_space text, in_predecessor_id bigint, in_successor_id bigint)
returns void
language plpgsql as $$
begin
    insert into pgmind._inferred_update (space, predecessor_id, successor_id, probability, is_dismissed)
    values (in_space, in_predecessor_id, in_successor_id, 0, true)
    on conflict (space, predecessor_id, successor_id) do update set is_dismissed = true;
end
$$;

-- Makes a replaced version the last of a lineage of its own, with the versions before it.
create or replace function pgmind._detach_version(memory pgmind._memory) returns void
language plpgsql as $$
declare
    new_lineage constant bigint := nextval('pgmind._id');
    ids constant bigint[] := array(
        with recursive earlier (id) as (
            select memory.id
            union all
            select p.id from earlier cross join pgmind._list_previous_versions(memory.space, earlier.id) as p
        )

        select earlier.id from earlier
    );
begin
    update pgmind._memory as m set lineage = new_lineage where m.space = memory.space and m.id = any(ids);
    memory.lineage := new_lineage;
    perform pgmind._set_successor(memory, null, null, false);
end
$$;

-- The body of restore. False if the memory was neither replaced nor marked as outdated.
create or replace function pgmind._restore_memory(caller pgmind._caller, memory pgmind._memory) returns boolean
language plpgsql as $$
declare
    successor constant pgmind._memory := pgmind._read_memory(caller.space, memory.replaced_by);
    has_dismissed boolean;
    new_lineage bigint;
begin
    update pgmind._inferred_update as u set is_dismissed = true
    where u.space = caller.space and u.predecessor_id = memory.id and not u.is_dismissed
        and exists (
            select from pgmind._get_memory(caller.space, u.successor_id) as s
            where pgmind._can_read(s.audience, caller.agent_id)
        );
    has_dismissed := found;

    if memory.replaced_at is not null then
        perform pgmind._detach_version(memory);
        perform pgmind._dismiss_update(caller.space, memory.id, later.id)
        from unnest(pgmind._list_later_versions(caller.space, successor.id)) as later (id);
        if (memory.external_id, memory.audience) = (successor.external_id, successor.audience) then
            new_lineage := (pgmind._read_memory(caller.space, memory.id)).lineage;
            update pgmind._memory as m set external_id = null  -- it stays with the later versions
            where m.space = caller.space and m.lineage = new_lineage and (m.external_id = memory.external_id) is true;
        end if;
    elsif not has_dismissed then
        return false;
    end if;
    perform pgmind._write_audit_log(caller, 'restored', array[memory.id]);
    return true;
end
$$;
