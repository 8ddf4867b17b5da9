-- Explicit links between memories.

-- Takes the space lock, and returns a memory that the caller may change or raises an error.
create or replace function pgmind._require_memory(caller pgmind._caller, id bigint) returns pgmind._memory
language plpgsql as $$
declare
    memory constant pgmind._memory := pgmind._lock_and_get_memory(caller, id);
begin
    if memory.id is null then
        perform pgmind._raise_not_found(id);
    end if;
    return memory;
end
$$;

-- Counted by audience, so that an agent's private links neither use nor reveal another's allowance.
create or replace function pgmind._check_link_count(in_space text, in_id bigint, in_audience bigint) returns void
language plpgsql stable as $$
declare
    max_links constant int := 100;
begin
    if max_links < (
        select count(*) from pgmind._list_links(in_space, in_id) as l
        cross join pgmind._get_memory(in_space, l.id) as other
        where l.audience = in_audience and not pgmind._is_permanently_replaced(other)
    ) then
        perform pgmind._raise_error('limit', format('memory %s has %s links, which is the limit', in_id, max_links),
            'Remove one by linking it again with weight 0, or use a tag for a large group.');
    end if;
end
$$;

/*
Gives `new` the links of `old`, and returns whether any was added. The first version that had a link keeps it, for
restore and as_of. Later ones lose it once they are replaced, so that the other end has no link per old version.
*/
create or replace function pgmind._copy_links(old pgmind._memory, new pgmind._memory) returns boolean
language plpgsql as $$
declare
    link record;
    has_gained boolean := false;
begin
    for link in
        select l.*, other.id as other_id, holders.*
        from (
            select * from pgmind._link as l where l.space = old.space and l.from_id = old.id
            union all
            select * from pgmind._link as l where l.space = old.space and l.to_id = old.id
        ) as l
        cross join pgmind._get_memory(old.space, l.from_id + l.to_id - old.id) as other
        cross join lateral (
            select bool_or(v.id = new.id) as is_copied, bool_or(v.id <> new.id and v.id < old.id) as is_inherited
            from pgmind._list_links(old.space, other.id) as back
            cross join pgmind._get_memory(old.space, back.id) as v
            where back.relation = l.relation and v.lineage = old.lineage
        ) as holders
        where other.lineage is distinct from old.lineage and not pgmind._is_permanently_replaced(other)
    loop
        if not link.is_copied then
            insert into pgmind._link (space, from_id, to_id, audience, weight, relation)
            values (
                old.space, case link.from_id when old.id then new.id else link.from_id end,
                case link.to_id when old.id then new.id else link.to_id end, link.audience, link.weight, link.relation
            );
            has_gained := true;
        end if;
        if link.is_inherited and old.replaced_by = new.id and pgmind._is_permanently_replaced(old) then
            delete from pgmind._link as l
            where (l.space, l.from_id, l.to_id, l.relation) = (old.space, link.from_id, link.to_id, link.relation);
        end if;
    end loop;
    return has_gained;
end
$$;

-- The body of link. A weight of 0 removes the link, from the later versions of both memories too.
create or replace function pgmind._link_memories(
    caller pgmind._caller, one_id bigint, other_id bigint, in_relation text, in_weight float8, is_propagated boolean
) returns void
language plpgsql as $$
declare
    min_weight constant float8 := 1e-6;
    label constant text := coalesce(nullif(btrim(in_relation), ''), 'related');
    one pgmind._memory;
    other pgmind._memory;
    link_audience bigint;
    one_ids bigint[] := array[one_id];
    other_ids bigint[] := array[other_id];
begin
    perform pgmind._check_length('relation', in_relation, 200);
    if one_id is null or other_id is null or one_id = other_id then
        perform pgmind._raise_error('invalid', 'link needs the ids of two different memories');
    elsif in_weight not between 0 and 1 then
        perform pgmind._raise_error('invalid', format('weight is %s, and must be from 0 to 1', in_weight));
    end if;

    one := pgmind._require_memory(caller, one_id);
    other := pgmind._require_memory(caller, other_id);
    link_audience := coalesce(nullif(one.audience, 0), other.audience);
    if other.audience not in (0, link_audience) then
        perform pgmind._raise_error('invalid',
            format('memories %s and %s are private to different readers', one_id, other_id));
    end if;

    if is_propagated then
        one_ids := pgmind._list_later_versions(caller.space, one_id);
        other_ids := pgmind._list_later_versions(caller.space, other_id);
    end if;
    delete from pgmind._link as l
    where l.space = caller.space and l.from_id = any(one_ids || other_ids) and l.relation = label
        and l.audience = link_audience
        and (
            l.from_id = any(one_ids) and l.to_id = any(other_ids)
                or l.from_id = any(other_ids) and l.to_id = any(one_ids)
        );
    if in_weight = 0 then
        perform pgmind._write_audit_log(caller, 'unlinked', array[one_id, other_id]);
        return;
    end if;

    insert into pgmind._link (space, from_id, to_id, audience, weight, relation)
    values (caller.space, one_id, other_id, link_audience, greatest(coalesce(in_weight, 1), min_weight), label);
    if is_propagated then
        perform pgmind._propagate_to_successors(caller.space, v.id)
        from unnest(array[one_id] || other_ids[:1]) as v (id);
        perform pgmind._check_link_count(caller.space, v.id, link_audience)
        from unnest(array[one_id, other_id]) as v (id);
    end if;
    perform pgmind._write_audit_log(caller, 'linked', array[one_id, other_id]);
end
$$;
