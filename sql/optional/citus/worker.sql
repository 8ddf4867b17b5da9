-- What differs on a worker. This file is never executed: pgmind.install.citus adds its functions to the shard code.
-- One that has no `returns` clause replaces the core's function of that name, and inherits its signature.

-- The coordinator has checked the key, and passes the result. Only the owner can call the code that trusts it.
create function pgmind._identify_caller()
language sql stable rows 1 as $$
    select * from jsonb_populate_record(null::pgmind_shard._identity, current_setting('pgmind.caller')::jsonb)
$$;

create function pgmind._get_calling_role()
language sql stable as $$
    select current_setting('pgmind.calling_role')::name
$$;

-- Replaces nextval. Ids must rise within a space, and stay below 2^53 for JavaScript. Citus starts each node's sequence
-- at a multiple of 2^48, so a value is shifted down to a multiple of 10^12, or else to just above the space's ids.
create function pgmind._draw_id(in_space text) returns bigint
language plpgsql as $$
declare
    id_sequence constant regclass := 'pgmind._id';
    drawn constant bigint := nextval(id_sequence);
    local_node constant int := drawn >> 48;
    id_shift bigint := (select s.shift from pgmind._id_shift as s where s.space = in_space and s.node = local_node);
begin
    if id_shift is not null then
        return drawn + id_shift;
    end if;
    insert into pgmind._id_shift as s (space, node, shift)
    values (in_space, local_node, greatest(
        (select max(greatest(a.id, a.subject_id)) from pgmind._audit as a where a.space = in_space),
        (select max(greatest(m.id, m.lineage)) from pgmind._memory as m where m.space = in_space),
        local_node * 1e12::bigint + drawn - (local_node::bigint << 48)
    ) - drawn)
    on conflict (space) do update
    set node = local_node, shift = case when s.node = local_node then s.shift else excluded.shift end
    returning s.shift into id_shift;
    return nextval(id_sequence) + id_shift;
end
$$;

-- The audit log is read as a feed, so its ids must rise too.
create function pgmind._write_audit_log()
language plpgsql as $$
begin
    insert into pgmind._audit (space, id, database_role, agent_id, action, subject_id)
    select ($1).space, pgmind._draw_id(($1).space), pgmind._get_calling_role(), ($1).agent_id, $2, s.id
    from unnest($3) as s (id);
end
$$;

-- _draw_id shifts above the ids in use, so a sequence is never behind.
create function pgmind._find_lagging_sequences()
language sql immutable as $$
    select null::regclass, null::bigint where false
$$;
