/*
The store pipeline. Every item is decided before it is written:

1. An item is independent if no stored memory and no earlier item shares a match key, an external_id or a message's
   identity with it. Most are, and they are inserted as one set. A large set is inserted before the lock; see bulk.sql.
2. Each other item is resolved in order, against what is stored by then. So a batch equals the same calls one by one.
3. The new memories are indexed as one set.
*/

-- What identifies an item instead of its match keys: an external_id, or else a message's text and time.
create or replace function pgmind._get_item_identity(text, thread text, uuid, timestamptz)
returns table (external_id text, fingerprint uuid, created_at timestamptz)
language sql immutable as $$
    select $1, case when is_message then $3 end, case when is_message then $4 end
    from (select $1 is null and thread is not null) as item (is_message)
$$;

-- For each item, whether it is independent. An item that is inserted already does not count against itself.
create or replace function pgmind._find_independent_items(in_space text, items pgmind._item[]) returns boolean[]
language plpgsql stable as $$
declare
    is_independent boolean[];
    dependent_ordinal int;
begin
    is_independent := array(
        select i.supersedes = '{}' and case
            when identity.external_id is not null then not exists (
                select from pgmind._memory as m
                where m.space = in_space and m.external_id = identity.external_id and m.audience = i.audience
                    and m.id is distinct from i.id
                offset 0
            )
            when identity.fingerprint is not null then not (i.is_dated and i.deduplicate and exists (
                select from pgmind._memory as m
                where m.space = in_space and m.fingerprint = identity.fingerprint and m.created_at = identity.created_at
                    and m.id is distinct from i.id
                offset 0
            ))
            else not exists (
                select from pgmind._match_key as k
                where k.space = in_space and k.key = any(i.lookup_keys) and k.memory_id is distinct from i.id
                offset 0
            )
        end
        from unnest(items) as i
        cross join pgmind._get_item_identity(i.external_id, i.thread, i.fingerprint, i.created_at) as identity
    );
    if cardinality(items) = 1 then
        return is_independent;
    end if;

    -- An item depends on any earlier one that it can find, or that could find it.
    for dependent_ordinal in
        with keys (ordinal, key, is_lookup) as (
            select i.ordinal, unnest(i.index_keys), false from unnest(items) as i
            union all
            select i.ordinal, unnest(i.lookup_keys), true from unnest(items) as i
            union all
            select i.ordinal, hashtextextended(identity::text collate "C", i.audience), unnest('{false,true}'::bool[])
            from unnest(items) as i
            cross join pgmind._get_item_identity(i.external_id, i.thread, i.fingerprint, i.created_at) as identity
            where not identity is null
        )

        select k.ordinal
        from (
            select
                keys.ordinal, keys.is_lookup,
                min(keys.ordinal) filter (where keys.is_lookup) over same_key as first_lookup,
                min(keys.ordinal) filter (where not keys.is_lookup) over same_key as first_indexed
            from keys
            window same_key as (partition by keys.key)
        ) as k
        where k.ordinal > case when k.is_lookup then k.first_indexed else k.first_lookup end
    loop
        is_independent[dependent_ordinal] := false;
    end loop;
    return is_independent;
end
$$;

-- Takes the space lock, and brings the match keys up to date after an upgrade.
create or replace function pgmind._lock_space_for_items(in_space text, items pgmind._item[], model pgmind._model)
returns void
language plpgsql as $$
declare
    locked constant pgmind._space := pgmind._lock_space(in_space);
begin
    perform pgmind._check_model_is_current(model);
    if locked.unindexed_through_id is not null then
        perform pgmind._index_upgraded_memories_for_items(in_space, locked.unindexed_through_id, items);
    end if;
end
$$;

-- Stores validated items, and returns an outcome for each. For `is_embedding_deferred`, see _defer_embedding.
create or replace function pgmind._store_items(
    caller pgmind._caller, parsed_items pgmind._item[], model pgmind._model, settings pgmind._default_settings,
    is_embedding_deferred boolean default false
) returns pgmind._outcome[]
language plpgsql as $$
declare
    items pgmind._item[] := '{}';
    item pgmind._item;
    is_bulk constant boolean := pgmind._is_bulk_write(cardinality(parsed_items));
    must_defer_edges boolean := false;
    bulk_start record;
    is_independent boolean[];
    new_items pgmind._item[] := '{}';
    outcomes pgmind._outcome[];
    resolution pgmind._resolution;
    pending_items pgmind._item[];
    new_ids bigint[] := '{}';
    stored_ids bigint[] := '{}';
    reinforced_ids bigint[] := '{}';
begin
    foreach item in array parsed_items loop
        item.ordinal := cardinality(items) + 1;
        items := array_append(items, pgmind._analyze_item(item, settings.ignored_metadata_keys));
    end loop;

    if is_bulk then
        bulk_start := pgmind._begin_bulk_write(caller.space);
    else  -- reembed relies on ids being drawn under the lock
        perform pgmind._lock_space_for_items(caller.space, items, model);
    end if;

    is_independent := pgmind._find_independent_items(caller.space, items);
    outcomes := array_fill(null::pgmind._outcome, array[cardinality(items)]);
    foreach item in array items loop
        item.id := nextval('pgmind._id');
        items[item.ordinal] := item;
        continue when not is_independent[item.ordinal];
        new_items := array_append(new_items, item);
        new_ids := array_append(new_ids, item.id);
        outcomes[item.ordinal] := (item.id, 'new', '{}')::pgmind._outcome;
    end loop;
    if new_ids <> '{}' then
        perform pgmind._insert_memories(caller.space, new_items, settings.language);
    end if;

    if is_bulk then
        perform pgmind._insert_postings(caller.space, new_ids), pgmind._add_names(caller.space, new_ids);
        if is_embedding_deferred then
            items := pgmind._embed_items(items, model);
        end if;
        must_defer_edges := pgmind._must_defer_edges(caller.space, model, cardinality(items));
        outcomes := pgmind._finish_bulk_write(
            caller, items, outcomes, model, settings, must_defer_edges, bulk_start.last_audit_id,
            bulk_start.was_upgraded
        );
        new_items := '{}';
        new_ids := '{}';
    else
        perform pgmind._renumber_threads(caller.space, new_items);
    end if;

    foreach item in array items loop
        if (outcomes[item.ordinal]).id is not null then
            stored_ids := array_append(stored_ids, item.id);
            continue;
        end if;
        pending_items := array[item];
        while cardinality(pending_items) > 0 loop
            item := pending_items[1];
            item.id := coalesce(item.id, nextval('pgmind._id'));
            resolution := pgmind._resolve_item(
                caller, item, settings, pgmind._format_item_label(item.ordinal, cardinality(items))
            );
            if resolution.id = item.id then
                new_items := array_append(new_items, item);
                new_ids := array_append(new_ids, item.id);
                stored_ids := array_append(stored_ids, item.id);
            elsif resolution.action <> 'unchanged' then
                reinforced_ids := array_append(reinforced_ids, resolution.id);
            end if;
            if item.ordinal is not null then
                outcomes[item.ordinal] := (resolution.id, resolution.action, '{}')::pgmind._outcome;
            end if;
            pending_items := pending_items[2:] || resolution.displaced_items;
        end loop;
    end loop;

    perform
        case when stored_ids <> '{}' then pgmind._write_audit_log(caller, 'stored', stored_ids) end,
        case when reinforced_ids <> '{}' then pgmind._write_audit_log(caller, 'reinforced', reinforced_ids) end,
        case when new_ids <> '{}' then pgmind._index_texts(caller.space, new_ids) end;
    if new_ids <> '{}' then
        if is_embedding_deferred and not is_bulk and (new_items[1]).ordinal is not null then
            new_items := pgmind._embed_items(new_items[:1], model) || new_items[2:];
        end if;
        perform pgmind._add_vectors(caller.space, new_items, model, is_bulk),
            case when not must_defer_edges then pgmind._add_edges(caller.space, new_ids) end;
        outcomes := pgmind._add_similar_ids(caller, new_items, outcomes, settings.ignored_metadata_keys);
    end if;
    if must_defer_edges then
        perform pgmind._enqueue_edge_search(caller.space, stored_ids);
    end if;
    return outcomes;
end
$$;

-- The body of store_many, after its arguments are authorized.
create or replace function pgmind._parse_and_store_items(caller pgmind._caller, items jsonb, model_name text)
returns pgmind._outcome[]
language plpgsql as $$
declare
    settings constant pgmind._default_settings := pgmind._get_settings(caller.space);
    zone constant text := pgmind._normalize_time_zone(settings.time_zone);
    model constant pgmind._model := (select m from pgmind._get_current_model() as m);
    item_count constant int := jsonb_array_length(items);
    parsed_items pgmind._item[] := '{}';
begin
    if model_name is not null then
        perform pgmind._check_model(model_name, model);
    end if;
    if item_count = 0 then
        return '{}';
    end if;
    parsed_items := array(
        select pgmind._parse_item(caller, e.fields, pgmind._format_item_label(e.n, item_count), zone, model)
        from jsonb_array_elements(items) with ordinality as e (fields, n)
    );
    if pgmind._defer_embedding(caller.space, parsed_items, model) then
        return pgmind._store_items(caller, parsed_items, model, settings, is_embedding_deferred => true);
    end if;
    return pgmind._store_items(caller, pgmind._embed_items(parsed_items, model), model, settings);
end
$$;

create or replace function pgmind._check_batch(parameter_name text, batch jsonb) returns void
language plpgsql stable as $$
begin
    if jsonb_typeof(batch) is distinct from 'array' then
        perform pgmind._raise_error('invalid', parameter_name || ' must be a JSON array of objects');
    elsif jsonb_array_length(batch) > 10000 then
        perform pgmind._raise_error('limit',
            format('there are %s %s, and the limit is 10,000 a call', jsonb_array_length(batch), parameter_name),
            'Make several calls in one transaction.');
    end if;
end
$$;
