-- A "memory" record is inserted as it is, without de-duplication or replacement rules.

create or replace function pgmind._parse_date(value text) returns date
language sql stable as $$
    select (pgmind._parse_timestamp(left(value, 10), 'UTC') at time zone 'UTC')::date
$$;

-- A memory may have accumulated more tags than one call can pass, so they are validated one at a time.
create or replace function pgmind._parse_record_tags(tags jsonb) returns text[]
language sql stable as $$
    select array(
        select p.tag from jsonb_array_elements_text(nullif(tags, 'null')) with ordinality as t (tag, n)
        cross join unnest(pgmind._parse_tags(array[t.tag])) as p (tag)
        group by p.tag
        order by min(t.n)
    )
$$;

-- The fields of a record that store takes.
create or replace function pgmind._parse_record_item(author pgmind._caller, fields jsonb, model pgmind._model)
returns pgmind._item
language plpgsql as $$
declare
    max_metadata_length constant int := 100000000;  -- merges in 0.1.0 could exceed store's limit
    has_metadata constant boolean := jsonb_typeof(fields -> 'metadata') = 'object';
    item pgmind._item;
begin
    if fields ->> 'created_at' is null then
        perform pgmind._raise_error('invalid', 'created_at is required');
    end if;
    item := pgmind._parse_item(
        author,
        fields - '{type,id,author_id,replaced_at,held_since,confirmed_at,confirmed_on,tags,tags_origin,tags_added,'
            'tags_gained,pinned,recalls,last_used_at,dormant_at,is_temporary,supersedes}'::text[]
        - case when has_metadata then 'metadata' else '' end,
        '', 'UTC', model
    );
    item.tags := pgmind._parse_record_tags(coalesce(nullif(fields -> 'tags_origin', 'null'), fields -> 'tags'));
    item.is_temporary := item.expires_at is not null and (fields ->> 'is_temporary')::boolean is true;
    if has_metadata then
        item.metadata := fields -> 'metadata';
        perform pgmind._check_metadata(item.metadata, max_metadata_length);
    end if;
    return item;
end
$$;

-- The fields of a record that changed after it was stored, validated.
create or replace function pgmind._parse_record_state(fields jsonb) returns pgmind._record_state
language plpgsql stable as $$
declare
    p pgmind._record_state;
begin
    p.replaced_at := pgmind._parse_timestamp(fields ->> 'replaced_at', 'UTC');
    p.valid_from := pgmind._parse_timestamp(fields ->> 'held_since', 'UTC');
    p.confirmed_at := pgmind._parse_timestamp(fields ->> 'confirmed_at', 'UTC');
    p.confirmed_on := pgmind._parse_date(fields ->> 'confirmed_on');
    p.last_used_at := pgmind._parse_timestamp(fields ->> 'last_used_at', 'UTC');
    p.dormant_at := pgmind._parse_timestamp(fields ->> 'dormant_at', 'UTC');
    p.pinned := coalesce((fields ->> 'pinned')::boolean, false);
    p.recalls := coalesce((fields ->> 'recalls')::float8, 0);
    if p.recalls <> 0 and p.recalls not between 1e-100 and 1e15 then
        perform pgmind._raise_error('invalid', format('recalls is %s, which is not a count', p.recalls));
    end if;

    p.tags_added := pgmind._parse_record_tags(fields -> 'tags_added');
    p.tags_gained := pgmind._parse_record_tags(fields -> 'tags_gained');
    return p;
end
$$;

-- An existing memory never loses anything. Its replacement, if any, comes with the "version" record.
create or replace function pgmind._restore_record_state(in_space text, p pgmind._record_state) returns void
language plpgsql as $$
begin
    update pgmind._memory as m
    set
        replaced_at = case when p.is_new then p.replaced_at else m.replaced_at end,
        valid_from = least(m.valid_from, p.valid_from),
        confirmed_at = greatest(m.confirmed_at, p.confirmed_at),
        confirmed_on = greatest(m.confirmed_on, p.confirmed_on),
        pinned = m.pinned or p.pinned
    where m.space = in_space and m.id = p.id and (
        p.is_new and p.replaced_at is not null or p.pinned > m.pinned
        or p.valid_from < m.valid_from or p.confirmed_at > m.confirmed_at or p.confirmed_on > m.confirmed_on
    );

    if pgmind._add_explicit_tags(in_space, p.id, p.tags_added) or p.replaced_at is not null then
        perform pgmind._refresh_match_keys(in_space, p.id);
    end if;
    insert into pgmind._tag (space, memory_id, tag, is_inferred)
    select in_space, p.id, unnest(p.tags_gained), true where p.is_new
    on conflict do nothing;

    if p.recalls > 0 or coalesce(p.last_used_at, p.dormant_at) is not null then
        insert into pgmind._usage as u (space, memory_id, recalls, last_used_at, dormant_at)
        values (in_space, p.id, p.recalls, p.last_used_at, case when p.is_new then p.dormant_at end)
        on conflict (space, memory_id) do update
        set recalls = greatest(u.recalls, p.recalls), last_used_at = greatest(u.last_used_at, p.last_used_at);
    end if;
end
$$;

-- If the space has its own last version of an imported record, the later of the two replaces the earlier.
create or replace function pgmind._join_imported_record(caller pgmind._caller, in_run uuid, in_id bigint) returns void
language plpgsql as $$
declare
    imported constant pgmind._memory := pgmind._read_memory(caller.space, in_id);
    own pgmind._memory;
begin
    select * into own from pgmind._memory as m
    where imported.replaced_at is null and m.space = caller.space and m.external_id = imported.external_id
        and m.audience = imported.audience and m.replaced_at is null and m.id <> in_id
        and not exists (
            select from pgmind._import_id as i where i.space = caller.space and i.id = m.id and i.run = in_run offset 0
        );
    if own.valid_from <= imported.valid_from and pgmind._can_modify(caller, own.audience, own.author_id) then
        perform pgmind._replace_version(caller, own.id, in_id, imported.valid_from, imported.valid_from, true);
    elsif own.id is not null then
        perform pgmind._replace_version(caller, in_id, own.id, own.valid_from, own.valid_from, true);
    end if;
end
$$;

create or replace function pgmind._import_memories(caller pgmind._caller, run uuid, records jsonb, model pgmind._model)
returns setof pgmind._import_outcome
language plpgsql as $$
declare
    settings constant pgmind._default_settings := pgmind._get_settings(caller.space);
    fields jsonb;
    ordinal int;
    author pgmind._caller;
    item pgmind._item;
    state pgmind._record_state;
    new_items pgmind._item[] := '{}';
    states pgmind._record_state[] := '{}';
begin
    for fields, ordinal in select * from pgmind._filter_records(records, '{memory}') loop
        begin
            author := pgmind._resolve_record_author(caller, run, fields);
            item := pgmind._parse_record_item(author, fields, model);
            state := pgmind._parse_record_state(fields);
            state.id := pgmind._find_existing_memory(caller, run, fields ->> 'id', item);
            state.is_new := state.id is null;
            state.id := coalesce(state.id, nextval('pgmind._id'));
            perform pgmind._map_id(caller, run, 'memory', fields ->> 'id', state.id);
        exception when data_exception or sqlstate 'PM000' then
            return next pgmind._build_rejection(ordinal, sqlerrm);
            continue;
        end;

        item.id := state.id;
        states := array_append(states, state);
        if state.is_new then
            new_items := array_append(new_items, pgmind._analyze_item(item, settings.ignored_metadata_keys));
        else
            perform pgmind._reinforce_memory(pgmind._read_memory(caller.space, state.id), item);
        end if;
        return next (
            ordinal, state.id, case when state.is_new then 'new' else 'known' end, null
        )::pgmind._import_outcome;
    end loop;

    if cardinality(new_items) > 0 then
        new_items := pgmind._embed_items(new_items, model);
        perform pgmind._insert_memories(caller.space, new_items, settings.language);
        perform pgmind._renumber_threads(caller.space, new_items),
            pgmind._index_memories(caller.space, new_items, model);
    end if;
    perform pgmind._restore_record_state(caller.space, p) from unnest(states) as p;
    perform pgmind._join_imported_record(caller, run, i.id) from unnest(new_items) as i where i.external_id is not null;
    perform pgmind._write_audit_log(caller, 'imported', array(select p.id from unnest(states) as p));
end
$$;
