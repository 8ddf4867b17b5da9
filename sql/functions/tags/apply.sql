-- Applies the chosen part of a retag preview.

-- One row for each tag of `changes`, which is an array of {id, added, removed, dismissed}. `kind` is the key's name.
create or replace function pgmind._parse_tag_changes(changes jsonb) returns table (id bigint, tag text, kind text)
language plpgsql stable as $$
begin
    return query
    select distinct c.id, t.tag, k.kind
    from jsonb_to_recordset(changes) as c (id bigint, added text[], removed text[], dismissed text[])
    cross join lateral (values ('added', c.added), ('removed', c.removed), ('dismissed', c.dismissed)) as k (kind, tags)
    cross join unnest(k.tags) as t (tag);
exception when data_exception then
    perform pgmind._raise_error('invalid', 'changes must be an array of {id, added, removed, dismissed}: ' || sqlerrm);
end
$$;

-- Raises an error unless a pass would make each of `changes` now, or has made it since the preview.
create or replace function pgmind._check_tag_changes(caller pgmind._caller, changes jsonb, prune boolean) returns void
language plpgsql as $$
declare
    stale record;
begin
    select c.id, c.tag into stale
    from (
        select p.id, p.tag, p.kind <> 'removed' from pgmind._parse_tag_changes(changes) as p
        except
        select r.id, t.tag, t.tag = any(r.added)
        from pgmind._retag_space(caller.space, caller.agent_id, true, prune) as r
        cross join unnest(r.added || r.removed) as t (tag)
    ) as c (id, tag, is_addition)
    where not exists (
        select from pgmind._get_memory_state(caller.space, c.id) as m
        where pgmind._can_read(m.audience, caller.agent_id) and c.is_addition = exists (
            select from pgmind._tag as t where t.space = caller.space and t.memory_id = c.id and t.tag = c.tag
        )
    )
    limit 1;
    if found then
        perform pgmind._raise_error('invalid',
            format('retag does not propose this change of the tag "%s" of memory %s', stale.tag, stale.id),
            'Nothing was changed. Preview again.');
    end if;
end
$$;

-- Returns the number of memories whose tags changed.
create or replace function pgmind._apply_tag_changes(caller pgmind._caller, changes jsonb, prune boolean) returns bigint
language plpgsql as $$
declare
    change record;
    changed_ids bigint[] := '{}';
begin
    if changes = '[]' then
        return 0;
    end if;
    perform pgmind._check_tag_changes(caller, changes, prune);  -- may scan the space, so it precedes the locks
    perform pgmind._lock_and_get_memory(caller, null);
    perform pgmind._lock_retag_state(caller.space, a.audience)
    from (
        select unnest((pgmind._get_corpus_statistics(caller.space, caller.agent_id)).audiences) order by 1
    ) as a (audience);

    for change in
        select c.* from pgmind._parse_tag_changes(changes) as c
        cross join pgmind._get_memory_state(caller.space, c.id)
        order by c.kind = 'added'
    loop
        if change.kind = 'dismissed' then
            insert into pgmind._dismissed_tag (space, memory_id, tag_hash)
            values (caller.space, change.id, pgmind._hash_tag(caller.space, change.tag))
            on conflict (space, memory_id, tag_hash) do nothing;
        end if;
        if change.kind <> 'added' then  -- a pass may have added a dismissed tag since the preview
            delete from pgmind._tag as t
            where t.space = caller.space and t.memory_id = change.id and t.tag = change.tag and t.is_inferred;
        elsif exists (
            select from pgmind._tag as t
            where t.space = caller.space and t.memory_id = change.id and t.tag <> change.tag
                and pgmind._get_tag_key(t.tag) = pgmind._get_tag_key(change.tag)
        ) then
            perform pgmind._raise_error('invalid',
                format('the tag "%s" conflicts with a tag that memory %s keeps', change.tag, change.id),
                'Nothing was changed. Include the removal of the other tag, or omit this one.');
        else  -- unless a forget has deleted the last memory with this tag
            insert into pgmind._tag (space, memory_id, tag, is_inferred)
            select caller.space, change.id, change.tag, true
            where exists (select from pgmind._list_tagged_memories(caller.space, caller.agent_id, change.tag))
            on conflict (space, memory_id, tag, is_inferred) do nothing;
        end if;
        if found then
            changed_ids := array_append(changed_ids, change.id);
        end if;
    end loop;

    changed_ids := array(select distinct unnest(changed_ids));
    perform pgmind._write_audit_log(caller, 'retagged', changed_ids);
    return cardinality(changed_ids);
end
$$;
