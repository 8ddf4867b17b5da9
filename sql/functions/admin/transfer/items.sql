-- Imports the items of store_many, each only once: stated again, an old value would replace the new one.

-- The memory that an earlier import stored for an item's key, unless the item's record has another version since.
-- `previous_key` is the key that the same row had in 0.1.0. It serves one item only, because it may be less specific.
create or replace function pgmind._find_imported_memory(caller pgmind._caller, fields jsonb) returns bigint
language plpgsql stable as $$
declare
    own_key constant uuid := pgmind._compute_digest(nullif(fields -> 'key', 'null'));
    previous_key constant uuid := pgmind._compute_digest(nullif(fields -> 'previous_key', 'null'));
    memory pgmind._memory;
    current_version pgmind._memory;
begin
    select m.* into memory from pgmind._imported as i
    cross join pgmind._get_memory(caller.space, i.memory_id) as m
    where i.space = caller.space and i.importer = coalesce(caller.agent_id, 0)
        and i.key in (own_key, previous_key) and (i.key = own_key or not i.is_adopted)
    order by i.key = own_key desc
    limit 1;
    current_version := pgmind._get_record_version(caller.space, fields ->> 'external_id', memory.audience, 'infinity');
    return case when coalesce(current_version.id, memory.id) = memory.id then memory.id end;
end
$$;

-- Gives a memory that an earlier import stored the item's external_id and key, if it lacks them.
create or replace function pgmind._adopt_imported_memory(caller pgmind._caller, fields jsonb, in_id bigint) returns void
language plpgsql as $$
declare
    own_key constant uuid := pgmind._compute_digest(nullif(fields -> 'key', 'null'));
    previous_key constant uuid := pgmind._compute_digest(nullif(fields -> 'previous_key', 'null'));
begin
    if fields ->> 'external_id' is not null then
        update pgmind._memory as m set external_id = fields ->> 'external_id'
        where m.space = caller.space and m.id = in_id and m.external_id is null
            and pgmind._can_forget(caller, m.author_id);
    end if;
    if own_key <> previous_key then
        insert into pgmind._imported (space, importer, key, memory_id)
        values (caller.space, coalesce(caller.agent_id, 0), own_key, in_id)
        on conflict do nothing;
        if found then
            update pgmind._imported as i set is_adopted = true
            where i.space = caller.space and i.importer = coalesce(caller.agent_id, 0) and i.key = previous_key;
        end if;
    end if;
end
$$;

create or replace function pgmind._import_items(caller pgmind._caller, records jsonb, model pgmind._model)
returns setof pgmind._import_outcome
language plpgsql as $$
declare
    settings constant pgmind._default_settings := pgmind._get_settings(caller.space);
    zone constant text := pgmind._normalize_time_zone(settings.time_zone);
    fields jsonb;
    ordinal int;
    known_id bigint;
    item pgmind._item;
    items pgmind._item[] := '{}';
    ordinals int[] := '{}';
    keys uuid[] := '{}';
    outcomes pgmind._outcome[];
begin
    for fields, ordinal in select * from pgmind._filter_records(records, '{item}') loop
        begin
            item := pgmind._parse_item(caller, fields - '{type,id,key,previous_key}'::text[], '', zone, model);
            if item.supersedes <> '{}' then
                perform pgmind._raise_error('invalid', 'an imported item can''t have supersedes');
            end if;
        exception when data_exception or sqlstate 'PM000' then
            return next pgmind._build_rejection(ordinal, sqlerrm);
            continue;
        end;

        known_id := pgmind._find_imported_memory(caller, fields);
        if known_id is not null then
            perform pgmind._adopt_imported_memory(caller, fields, known_id);
            return next (ordinal, known_id, 'known', null)::pgmind._import_outcome;
            continue;
        end if;
        keys := array_append(keys, pgmind._compute_digest(nullif(fields -> 'key', 'null')));
        items := array_append(items, pgmind._apply_document_edit(caller, keys[cardinality(keys)], item));
        ordinals := array_append(ordinals, ordinal);
    end loop;
    if cardinality(items) = 0 then
        return;
    end if;

    outcomes := pgmind._store_items(caller, pgmind._embed_items(items, model), model, settings);
    insert into pgmind._imported (space, importer, key, memory_id)
    select caller.space, coalesce(caller.agent_id, 0), o.key, o.id
    from unnest(keys, outcomes) as o (key, id, action, similar_ids)
    where o.key is not null
    on conflict do nothing;
    return query
    select o.ordinal, o.id, case o.action when 'unchanged' then 'known' else o.action end, null::text
    from unnest(ordinals, outcomes) as o (ordinal, id, action, similar_ids);
end
$$;
