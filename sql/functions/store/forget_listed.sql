-- Forgets a list of memories, with a preview of the effect on each.

create or replace function pgmind._check_id_count(ids bigint[]) returns void
language plpgsql stable as $$
declare
    max_count constant int := 100000;
begin
    if cardinality(ids) > max_count then
        perform pgmind._raise_error('limit',
            format('ids has %s elements, and the limit is %s', cardinality(ids), max_count));
    end if;
end
$$;

-- The memories that forgetting `ids` concerns, latest version first, with the action of forget_memories.
create or replace function pgmind._plan_forget(caller pgmind._caller, ids bigint[])
returns table (id bigint, content text, state text, action text)
language sql stable as $$
    select m.id, case when caller.can_read then m.content end, pgmind._get_state(m, null), case
        when pgmind._can_forget(caller, m.author_id)
            then case when pgmind._has_other_authors(caller, m.id) then 'withdrawn' else 'deleted' end
        when m.id in (select unnest(ids)) and exists (
            select from pgmind._restatement as r
            where r.space = caller.space and r.memory_id = m.id and r.author_id = caller.agent_id
            offset 0
        ) then 'withdrawn'
        else 'kept'
    end
    from (
        select distinct unnest(case
            when pgmind._can_forget(caller, named.author_id) then pgmind._list_versions_through(named)
            else array[named.id]
        end)
        from unnest(ids) as listed (id)
        cross join pgmind._get_memory(caller.space, listed.id) as named
        where pgmind._can_modify(caller, named.audience, named.author_id)
    ) as versions (id)
    cross join pgmind._get_memory(caller.space, versions.id) as m
    where pgmind._can_modify(caller, m.audience, m.author_id)
    order by m.valid_from desc, m.id desc
$$;

create or replace function pgmind._forget_listed(caller pgmind._caller, ids bigint[], is_dry_run boolean)
returns table (id bigint, content text, state text, action text)
language plpgsql as $$
declare
    changed_ids bigint[] := '{}';
    unlisted_id bigint;
    memory pgmind._memory;
begin
    perform pgmind._check_id_count(ids);
    if not is_dry_run then
        perform pgmind._lock_and_get_memory(caller, null);
    end if;
    for id, content, state, action in select * from pgmind._plan_forget(caller, ids) loop
        if action <> 'kept' and not is_dry_run then
            changed_ids := array_append(changed_ids, id);
        end if;
        return next;
    end loop;

    unlisted_id := (select unnest(changed_ids) except select unnest(ids) limit 1);
    if unlisted_id is not null then
        perform pgmind._raise_error('invalid',
            format('memory %s is an earlier version that would be deleted too, and is not in ids', unlisted_id),
            'Repeat the dry run, and pass the ids that it does not keep.');
    end if;
    foreach id in array changed_ids loop
        memory := pgmind._read_memory(caller.space, id);
        continue when memory.id is null;  -- deleted with a later version
        if pgmind._can_forget(caller, memory.author_id) then
            perform pgmind._forget_memory(caller, memory);
        elsif pgmind._delete_own_restatements(caller, id) then
            perform pgmind._write_audit_log(caller, 'forgot', array[id]);
        end if;
    end loop;
end
$$;
