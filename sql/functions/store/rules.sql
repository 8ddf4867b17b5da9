-- Applies the rules of language/compare to a stored memory and an item.

-- The text without the citations of this memory, which a caller appends when it stores a recalled hit again.
create or replace function pgmind._remove_citations(content text, memory pgmind._memory) returns text
language plpgsql stable as $$
declare
    citation text;
begin
    if right(rtrim(content, E' \t\r\n'), 1) = ']' then
        for citation in
            select format('[%s, %s]', s.source, to_char(s.discovered_on::timestamp, 'YYYY-MM-DD'))
            from (
                select memory.source, memory.discovered_on
                union
                select r.source, r.discovered_on from pgmind._restatement as r
                where r.space = memory.space and r.memory_id = memory.id
            ) as s
            where strpos(memory.content, s.source || ', ' || to_char(s.discovered_on::timestamp, 'YYYY-MM-DD')) = 0
        loop
            content := replace(content, citation, '');
        end loop;
    end if;
    return content;
end
$$;

-- _compare_texts for a memory and an item, with the earlier of the two first, corrected for event dates and expiry.
create or replace function pgmind._compare_with_memory(
    memory pgmind._memory, item pgmind._item, is_memory_earlier boolean
)
returns text
language plpgsql stable as $$
declare
    content constant text := pgmind._remove_citations(item.content, memory);
    relation constant text := case
        when is_memory_earlier then pgmind._compare_texts(memory.content, content)
        else pgmind._compare_texts(content, memory.content)
    end;
    is_memory_longer constant boolean := (relation = 'less') = is_memory_earlier;
begin
    if memory.external_id is not null and (relation not in ('same', 'less') or not is_memory_earlier) then
        return 'distinct';  -- only its own writer replaces a record
    elsif relation not in ('same', 'more', 'less') or content <> item.content then
        return relation;
    elsif pgmind._get_event_days(memory.content, memory.mentioned_days, memory.discovered_on)
        is distinct from pgmind._get_event_days(item.content, item.mentioned_days, item.discovered_on)
    then
        return 'distinct';
    elsif relation <> 'same' and pgmind._get_later_expiry(memory.expires_at, item.expires_at)
        is distinct from (case when is_memory_longer then memory.expires_at else item.expires_at end)
    then
        return 'distinct';  -- detail that expires sooner cannot stand for the fact
    end if;
    return relation;
end
$$;

-- Whether a matched memory that began before the item is neither suspended nor expired at the item's time.
create or replace function pgmind._is_in_effect(memory pgmind._memory, created_at timestamptz, moment timestamptz)
returns boolean
language sql stable as $$
    select (memory.expires_at <= created_at) is not true
        and (memory.resumed_during is null or memory.replaced_at > moment or memory.resumed_during @> created_at)
$$;

-- Replaces a memory by an exact rule, unless restore has separated the two.
create or replace function pgmind._replace_by_rule(
    caller pgmind._caller, old pgmind._memory, new_id bigint, relation text, moment timestamptz, order_time timestamptz
) returns boolean
language plpgsql as $$
begin
    if exists (
        select from pgmind._inferred_update as u
        where u.space = caller.space and u.predecessor_id in (old.id, new_id) and u.successor_id in (old.id, new_id)
            and u.is_dismissed
    ) or not pgmind._replace_version(caller, old.id, new_id, moment, order_time, false) then
        return false;
    elsif relation in ('more', 'less') then
        update pgmind._memory as m
        set importance = greatest(m.importance, old.importance),
            category = coalesce(nullif(m.category, 'fact'), old.category)
        where m.space = caller.space and m.id = new_id;
    end if;
    return true;
end
$$;

/*
Applies an announced change, such as "Builds now run on Buildkite", to the one value that was in effect before it.
If there were several, the fact has several values at once and none is replaced, which may undo an earlier decision.
*/
create or replace function pgmind._apply_announced_change(
    caller pgmind._caller, announcement pgmind._item, moment timestamptz, ignored_metadata_keys text[]
) returns pgmind._resolution
language plpgsql as $$
declare
    previous_values constant pgmind._memory[] := array(
        select m.memory
        from pgmind._find_matches(caller, announcement, moment - interval '1 microsecond', ignored_metadata_keys) as m
        where m.starts_at <= moment and ((m.memory).expires_at <= announcement.created_at) is not true
            and ((m.memory).replaced_by = announcement.id or pgmind._get_version_end(m.memory) > moment
                and pgmind._is_in_effect(m.memory, announcement.created_at, moment))
            and pgmind._compare_with_memory(m.memory, announcement, true) = 'change'
    );
    old pgmind._memory := previous_values[1];
begin
    if cardinality(previous_values) > 1 then
        foreach old in array previous_values loop
            continue when old.is_replacement_explicit or old.replaced_by is distinct from announcement.id
                or old.replaced_at < announcement.created_at;
            perform pgmind._detach_version(old), pgmind._write_audit_log(caller, 'restored', array[old.id]);
        end loop;
    elsif old.id is not null
        and pgmind._replace_by_rule(caller, old, announcement.id, 'change', announcement.created_at, moment)
    then
        return (
            announcement.id, 'replaced', pgmind._displace_restatements(old, moment, ignored_metadata_keys)
        )::pgmind._resolution;
    end if;
    return null;
end
$$;

-- Whether an earlier statement of a memory moves its start, because nothing else was true in between.
create or replace function pgmind._can_extend_backwards(memory pgmind._memory, item pgmind._item, moment timestamptz)
returns boolean
language plpgsql stable as $$
begin
    return memory.author_id is not distinct from item.author_id and (item.expires_at <= memory.valid_from) is not true
        and not exists (
            select from pgmind._list_previous_versions(memory.space, memory.id) as p where p.valid_from > moment
        );
end
$$;
