-- The steps of update_memory. The caller holds the space lock, except where noted.

create or replace function pgmind._replace_explicit_tags(in_space text, in_id bigint, new_tags text[]) returns void
language plpgsql as $$
begin
    perform pgmind._clear_retag_state(in_space, array[in_id]);
    delete from pgmind._tag as t where t.space = in_space and t.memory_id = in_id and not t.is_inferred;
    update pgmind._memory as m set tags_origin = new_tags where m.space = in_space and m.id = in_id;
    update pgmind._restatement as r set tags = new_tags
    where r.space = in_space and r.memory_id = in_id and not r.tags <@ new_tags;
    perform pgmind._add_explicit_tags(in_space, in_id, new_tags), pgmind._index_tags(in_space, array[in_id]);
end
$$;

-- A link is visible to the audience of its more private end. One between two private audiences is deleted.
create or replace function pgmind._refresh_link_audiences(in_space text, ids bigint[]) returns void
language plpgsql as $$
declare
    link pgmind._link;
    audiences bigint[];
begin
    for link in
        select * from pgmind._link as l where l.space = in_space and l.from_id = any(ids)
        union
        select * from pgmind._link as l where l.space = in_space and l.to_id = any(ids)
    loop
        audiences := array_remove(array[
            (pgmind._read_memory(in_space, link.from_id)).audience, (pgmind._read_memory(in_space, link.to_id)).audience
        ], 0);
        delete from pgmind._link as l
        where (l.space, l.from_id, l.to_id, l.relation) = (in_space, link.from_id, link.to_id, link.relation);
        insert into pgmind._link (space, from_id, to_id, audience, weight, relation)
        select in_space, link.from_id, link.to_id, coalesce(audiences[1], 0), link.weight, link.relation
        where (audiences[1] <> audiences[2]) is not true;
    end loop;
end
$$;

-- Sharing applies to a memory and its later versions. Making it private applies to its whole history, which would
-- otherwise reveal it.
create or replace function pgmind._change_audience(caller pgmind._caller, memory pgmind._memory, new_audience bigint)
returns void
language plpgsql as $$
declare
    ids constant bigint[] := array(
        select m.id
        from unnest(case
            when new_audience = 0 or memory.lineage is null then pgmind._list_later_versions(caller.space, memory.id)
            else array(select v.id from pgmind._memory as v where v.space = caller.space and v.lineage = memory.lineage)
        end) as v (id)
        cross join pgmind._get_memory(caller.space, v.id) as m
        where m.audience = memory.audience or m.audience <> new_audience and new_audience <> 0
    );
    version pgmind._memory;
    same_key pgmind._memory;
begin
    for version in select * from pgmind._memory as m where m.space = caller.space and m.id = any(ids) loop
        same_key := pgmind._get_record_version(caller.space, version.external_id, new_audience, 'infinity');
        if new_audience <> 0 and (version.author_id is distinct from memory.author_id or exists (
            select from pgmind._restatement as r
            where r.space = caller.space and r.memory_id = version.id and r.author_id is distinct from memory.author_id
        )) then
            perform pgmind._raise_error('denied',
                format('memory %s can''t become private, because other authors have contributed to it', memory.id),
                'Forget it and store it again as private.');
        elsif same_key.id is not null and same_key.replaced_at is null then
            perform pgmind._raise_error('invalid',
                format('another memory with that visibility has the external_id "%s"', version.external_id));
        end if;
    end loop;

    perform pgmind._clear_retag_state(caller.space, ids), pgmind._unindex_memories(caller.space, ids);
    delete from pgmind._tag as t where t.space = caller.space and t.memory_id = any(ids) and t.is_inferred;
    update pgmind._vector as v set audience = new_audience where v.space = caller.space and v.memory_id = any(ids);
    for version in select * from pgmind._memory as m where m.space = caller.space and m.id = any(ids) order by m.id loop
        version.fingerprint := pgmind._compute_fingerprint(
            new_audience, version.thread, version.speaker, version.content
        );
        if version.thread is not null then
            version.turn := pgmind._get_last_turn(caller.space, version.thread, new_audience) + 1;
        end if;
        update pgmind._memory as m set audience = new_audience, fingerprint = version.fingerprint, turn = version.turn
        where m.space = caller.space and m.id = version.id;
        perform pgmind._renumber_thread(
            caller.space, version.thread, new_audience, version.created_at, array[version.id]
        )
        where version.thread is not null;
    end loop;
    perform pgmind._reindex_memories(caller.space, ids), pgmind._refresh_link_audiences(caller.space, ids);
    perform pgmind._write_audit_log(caller, 'updated', array_remove(ids, memory.id));
end
$$;

-- Applies every field of the item but its content. False if all are equal.
create or replace function pgmind._update_in_place(memory pgmind._memory, item pgmind._item) returns boolean
language plpgsql as $$
declare
    old_tags constant text[] := pgmind._get_explicit_tags(memory.space, memory.id);
    has_new_tags constant boolean := not (old_tags @> item.tags and old_tags <@ item.tags);
begin
    if not has_new_tags and (memory.metadata, memory.category, memory.importance, memory.expires_at)
        is not distinct from (item.metadata, item.category, item.stated_importance, item.expires_at)
    then
        return false;
    end if;
    update pgmind._memory as m
    set
        metadata = item.metadata, category = item.category, importance = item.stated_importance,
        expires_at = item.expires_at, is_temporary = item.is_temporary
    where m.space = memory.space and m.id = memory.id;
    perform pgmind._reindex_metadata(memory.space, array[memory.id]) where item.metadata <> memory.metadata;
    if has_new_tags then
        perform pgmind._replace_explicit_tags(memory.space, memory.id, item.tags);
    end if;
    perform pgmind._refresh_resumed_periods(memory.space, memory.lineage) where memory.lineage is not null;
    perform pgmind._refresh_match_keys(memory.space, memory.id);
    return true;
end
$$;

-- Stores the item as the next version of the memory, and returns its id.
create or replace function pgmind._store_edited_version(
    caller pgmind._caller, memory pgmind._memory, item pgmind._item, model pgmind._model
) returns bigint
language plpgsql as $$
declare
    settings constant pgmind._default_settings := pgmind._get_settings(caller.space);
begin
    item.id := nextval('pgmind._id');
    item.author_id := case when memory.audience = 0 then caller.agent_id else memory.author_id end;
    item.fingerprint := pgmind._compute_fingerprint(item.audience, item.thread, item.speaker, item.content);
    -- A message keeps its position in the thread, and a future-dated value its date.
    if item.thread is null and memory.valid_from <= now() then
        item.created_at := now();
        item.discovered_on := now() at time zone pgmind._normalize_time_zone(settings.time_zone);
    end if;
    item := pgmind._analyze_item(item, settings.ignored_metadata_keys);
    if item.is_temporary then  -- the old text must not resume when the new one expires
        update pgmind._memory as m set expires_at = least(m.expires_at, item.expires_at)
        where m.space = caller.space and m.id = memory.id;
    end if;

    perform pgmind._insert_memories(caller.space, array[item], settings.language);
    perform pgmind._renumber_threads(caller.space, array[item]);
    perform pgmind._replace_version(caller, memory.id, item.id, now(), pgmind._get_current_time_bound(), true);
    perform pgmind._update_in_place(pgmind._read_memory(caller.space, item.id), item);  -- removes inherited tags
    perform pgmind._index_memories(caller.space, array[item], model);
    perform pgmind._write_audit_log(caller, 'stored', array[item.id]);
    return item.id;
end
$$;

-- The body of update_memory. `changes` holds fields of store_many; a null one is left as it is. Takes the space lock.
create or replace function pgmind._update_memory(caller pgmind._caller, in_id bigint, changes jsonb, model_name text)
returns pgmind._outcome
language plpgsql as $$
declare
    model constant pgmind._model := (select m from pgmind._get_current_model() as m);
    parsed pgmind._item;
    memory pgmind._memory;
    item pgmind._item;
    is_changed boolean := false;
begin
    perform pgmind._check_model(model_name, model);
    parsed := pgmind._parse_item(caller, changes || jsonb_build_object(
        'content', coalesce(changes ->> 'content', 'unchanged'), 'source', coalesce(changes ->> 'source', 'unchanged')
    ), '', 'UTC', model);
    if changes ->> 'content' is not null then
        parsed := (pgmind._embed_items(array[parsed], model))[1];
    end if;

    memory := pgmind._require_memory(caller, in_id);
    perform pgmind._check_model_is_current(model);
    if pgmind._get_state(memory, null) = 'replaced' then
        perform pgmind._raise_error('invalid', format('memory %s has been replaced', in_id),
            'Update its live version, which history lists, or restore it first.');
    elsif (changes ->> 'visibility' = 'shared') <> (memory.audience = 0) then
        perform pgmind._check_forget_permission(caller, memory, 'change the visibility of');
        perform pgmind._change_audience(
            caller, memory, case memory.audience when 0 then coalesce(memory.author_id, -1) else 0 end
        );
        memory := pgmind._read_memory(caller.space, in_id);
        is_changed := true;
    end if;

    item := pgmind._convert_to_item(memory);
    item.tags := case when parsed.has_tags then parsed.tags else item.tags end;
    item.metadata := case when changes ->> 'metadata' is not null then parsed.metadata else item.metadata end;
    item.category := coalesce(changes ->> 'category', item.category);
    item.stated_importance := coalesce(parsed.stated_importance, item.stated_importance);
    item.expires_at := case when changes ->> 'expires_at' is not null then parsed.expires_at else item.expires_at end;
    item.is_temporary := item.is_temporary and item.expires_at is not null;
    if changes ->> 'content' <> memory.content then
        item.content := parsed.content;
        item.vectors := parsed.vectors;
        item.source := coalesce(changes ->> 'source', item.source);
        return (pgmind._store_edited_version(caller, memory, item, model), 'replaced', '{}')::pgmind._outcome;
    elsif pgmind._update_in_place(memory, item) or is_changed then
        perform pgmind._write_audit_log(caller, 'updated', array[in_id]);
        return (in_id, 'updated', '{}')::pgmind._outcome;
    end if;
    return (in_id, 'unchanged', '{}')::pgmind._outcome;
end
$$;
