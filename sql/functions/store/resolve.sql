/*
Decides and writes one item that is related to stored memories. The rule is the same for every order of arrival: a
statement reinforces the equal one that is live at its time, and otherwise its successor is the earliest later
statement that replaces it.
*/

-- Resolves an item that has no thread and no external_id.
create or replace function pgmind._resolve_statement(
    caller pgmind._caller, item pgmind._item, settings pgmind._default_settings
) returns pgmind._resolution
language plpgsql as $$
declare
    ignored_keys constant text[] := settings.ignored_metadata_keys;
    moment constant timestamptz := pgmind._get_item_time(caller.space, item);
    result pgmind._resolution := (item.id, 'new', '{}');
    match record;
    memory pgmind._memory;
    relation text;
    is_earlier boolean;
    known pgmind._memory;  -- the memory that the item reinforces
    predecessors pgmind._memory[] := '{}';
    relations text[] := '{}';
    successor pgmind._memory;
    successor_relation text;
    successor_start timestamptz;
    is_announcement boolean := false;
    change pgmind._resolution;
    announcement pgmind._item;
begin
    for match in select * from pgmind._find_matches(caller, item, moment, ignored_keys) loop
        memory := match.memory;
        is_earlier := match.starts_at <= moment;
        exit when not is_earlier and (known.id is not null or successor.id is not null);
        relation := pgmind._compare_with_memory(memory, item, is_earlier);
        continue when relation = 'distinct';

        if not is_earlier then
            if relation = 'same' and pgmind._can_extend_backwards(memory, item, moment) then
                known := memory;
            elsif relation <> 'less' or memory.replaced_at is null then
                successor := memory;
                successor_relation := relation;
                successor_start := match.starts_at;
            end if;
        elsif relation = 'change' then
            is_announcement := true;
        elsif relation in ('same', 'less') and pgmind._is_in_effect(memory, item.created_at, moment) then
            if known.id is null and pgmind._can_reinforce(memory, match.subject, item, ignored_keys) then
                known := memory;
            end if;
        elsif relation <> 'less' and memory.external_id is null then
            predecessors := array_append(predecessors, memory);
            relations := array_append(relations, relation);
        end if;
    end loop;

    if known.id is not null then
        perform pgmind._reinforce_memory(known, item);
        result := (known.id, 'reinforced', '{}');
        item.id := known.id;
    else
        perform pgmind._insert_memories(caller.space, array[item], settings.language);
        memory := pgmind._read_memory(caller.space, item.id);
        if successor_relation = 'less' then  -- the later statement is a part of this one
            perform pgmind._replace_by_rule(caller, successor, item.id, 'less', successor.valid_from, successor_start);
        elsif successor_relation <> 'change' then
            perform pgmind._replace_by_rule(
                caller, memory, successor.id, successor_relation, successor.valid_from, successor_start
            );
        end if;
    end if;

    for n in 1 .. cardinality(predecessors) loop
        memory := predecessors[n];
        if pgmind._replace_by_rule(caller, memory, item.id, relations[n], item.created_at, moment)
            and known.id is null and result.action <> 'replaced'
        then
            result.action := case
                when relations[n] = 'more' then 'merged'
                when memory.expires_at <= item.created_at and memory.resumed_during is null then result.action
                else 'replaced'
            end;
        end if;
        result.displaced_items := result.displaced_items || pgmind._displace_restatements(memory, moment, ignored_keys);
    end loop;
    if is_announcement then
        change := pgmind._apply_announced_change(caller, item, moment, ignored_keys);
        result.displaced_items := result.displaced_items || change.displaced_items;
        result.action := case when known.id is null then coalesce(change.action, result.action) else result.action end;
    end if;
    if known.id is null and successor_relation = 'change' then
        announcement := pgmind._analyze_item(pgmind._convert_to_item(successor), ignored_keys);
        announcement.id := successor.id;
        announcement.supersedes := item.supersedes;  -- these are about to end, so they are not further values
        perform pgmind._apply_announced_change(caller, announcement, successor_start, ignored_keys);
    end if;

    if known.id is null and successor_relation <> 'less' and successor_start <= pgmind._get_current_time_bound() then
        result.action := 'new';  -- backfilled: the live value is unchanged
    end if;
    return result;
end
$$;

-- The memory that an identical earlier call stored, if the item has a date to identify it by.
create or replace function pgmind._find_exact_duplicate(
    caller pgmind._caller, item pgmind._item, ignored_metadata_keys text[]
) returns pgmind._memory
language plpgsql stable as $$
declare
    max_candidates constant int := 16;
    own constant pgmind._subject := pgmind._build_subject(
        item.content, item.author_id, item.tags, item.metadata, ignored_metadata_keys
    );
    duplicate pgmind._memory;
begin
    select m.* into duplicate
    from (
        select * from pgmind._memory as m
        where m.space = caller.space and m.fingerprint = item.fingerprint and m.created_at = item.created_at
        limit max_candidates
    ) as m
    cross join pgmind._build_subject(
        m.content, m.author_id, pgmind._get_explicit_tags(caller.space, m.id), m.metadata, ignored_metadata_keys
    ) as subject
    where m.discovered_on = item.discovered_on and m.id <> all(item.supersedes)
        and pgmind._can_modify(caller, m.audience, m.author_id) and pgmind._are_subjects_compatible(subject, own)
        and pgmind._can_reinforce(m, subject, item, ignored_metadata_keys)
        -- A live statement is found by its match keys, which also tell whether several subjects qualify.
        and (item.thread is not null or m.replaced_at <= item.created_at)
    limit 1;
    return duplicate;
end
$$;

-- `label` is the prefix of any error message.
create or replace function pgmind._resolve_item(
    caller pgmind._caller, item pgmind._item, settings pgmind._default_settings, label text
) returns pgmind._resolution
language plpgsql as $$
declare
    result pgmind._resolution := (item.id, 'new', '{}');
    duplicate pgmind._memory;
    old_id bigint;
begin
    if item.is_dated and item.deduplicate and item.external_id is null then
        duplicate := pgmind._find_exact_duplicate(caller, item, settings.ignored_metadata_keys);
    end if;
    if duplicate.id is not null then
        perform pgmind._reinforce_memory(duplicate, item);
        result := (duplicate.id, 'reinforced', '{}');
    elsif item.external_id is not null then
        result := pgmind._resolve_record(caller, item, settings, label);
    elsif item.lookup_keys is not null then
        result := pgmind._resolve_statement(caller, item, settings);
    else
        perform pgmind._insert_memories(caller.space, array[item], settings.language);
        perform pgmind._renumber_threads(caller.space, array[item]);
    end if;

    foreach old_id in array item.supersedes loop
        if old_id = item.id then
            perform pgmind._raise_not_found(old_id, label);
        elsif pgmind._supersede_version(
            caller, old_id, result.id, item.created_at,
            case when item.is_dated then item.created_at else pgmind._get_current_time_bound() end, label
        ) then
            result.action := 'replaced';
        end if;
    end loop;
    return result;
end
$$;
