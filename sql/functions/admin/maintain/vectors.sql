-- Missing vectors and missing HNSW indexes. Each call does a bounded amount of work, and reports `more`.

create or replace function pgmind._count_missing_vectors(in_space text) returns bigint
language sql stable as $$
    select coalesce(sum(c.memories - c.embedded), 0)::bigint from pgmind._corpus as c where c.space = in_space
$$;

-- Newest first. The scan stops at the known count, so a few new rows cost no scan of the whole space.
create or replace function pgmind._list_unembedded(in_space text, max_count int)
returns table (id bigint, content text)
language sql stable as $$
    select m.id, m.content
    from pgmind._memory as m
    where m.space = in_space and not exists (
        select from pgmind._vector as v
        where v.space = in_space and v.memory_id = m.id
            and v.model = (select c.id from pgmind._get_current_model() as c)
        offset 0
    )
    order by m.id desc
    limit least(max_count, pgmind._count_missing_vectors(in_space))
$$;

-- Reads the items' id and vectors, and skips a memory that has been deleted or embedded meanwhile. The caller holds
-- the space's lock.
create or replace function pgmind._attach_vectors(in_space text, items pgmind._item[], model pgmind._model) returns int
language plpgsql as $$
declare
    item pgmind._item;
    accepted_items pgmind._item[] := '{}';
    ids bigint[] := '{}';
begin
    perform pgmind._check_model_is_current(model);
    foreach item in array items loop
        select m.audience into item.audience from pgmind._get_memory(in_space, item.id) as m
        where item.id <> all(ids) and not exists (
            select from pgmind._vector as v where v.space = in_space and v.memory_id = item.id and v.model = model.id
        );
        if found then
            accepted_items := array_append(accepted_items, item);
            ids := array_append(ids, item.id);
        end if;
    end loop;

    perform pgmind._add_vectors(in_space, accepted_items, model);
    perform pgmind._add_to_graph(in_space, ids);
    perform pgmind._write_audit_log((in_space, null, true)::pgmind._caller, 'embedded', ids);
    perform pgmind._lock_existing_space(in_space);
    return cardinality(ids);
end
$$;

-- The slow part of the `embed` task, which needs no lock.
create or replace function pgmind._embed_missing(in_space text, max_count int, model pgmind._model)
returns pgmind._item[]
language plpgsql as $$
begin
    return pgmind._embed_items(array(
        select jsonb_populate_record(null::pgmind._item, to_jsonb(u))
        from pgmind._list_unembedded(in_space, max_count) as u
    ), model);
end
$$;

-- The `embed` task. It embeds for all the spaces before it takes the lock of any. New vectors make update detection
-- due, so it always reports `more`.
create or replace function pgmind._embed_spaces(spaces text[]) returns table (space text, task text, detail jsonb)
language plpgsql as $$
declare
    model constant pgmind._model := (select m from pgmind._get_current_model() as m);
    batch_size constant int := 200;
    items pgmind._item[] := '{}';
    item_spaces text[] := '{}';
    space_items pgmind._item[];
    errors jsonb := '{}';
begin
    task := 'embed';
    foreach space in array spaces loop
        begin
            space_items := pgmind._embed_missing(space, batch_size - cardinality(items), model);
            items := items || space_items;
            item_spaces := item_spaces || array_fill(space, array[cardinality(space_items)]);
        exception when others then
            errors := errors || jsonb_build_object(space, pgmind._build_error_outcome(sqlstate, sqlerrm));
        end;
    end loop;

    foreach space in array spaces loop
        detail := errors -> space;
        space_items := array(select items[n] from unnest(array_positions(item_spaces, space)) as n);
        begin
            if space_items <> '{}' then
                perform from pgmind._space as s where s.space = _embed_spaces.space for no key update nowait;
                detail := jsonb_build_object(
                    'memories', pgmind._attach_vectors(space, space_items, model), 'more', true
                );
            end if;
        exception when others then
            detail := pgmind._build_error_outcome(sqlstate, sqlerrm);
        end;
        continue when detail is null;
        perform pgmind._record_space_outcome(space, task, detail);
        return next;
    end loop;
end
$$;

-- The `rebuild` task. An index build blocks writers, so the index is created empty and _index_vectors fills it.
create or replace function pgmind._restore_hnsw() returns jsonb
language plpgsql set client_min_messages = warning as $$
declare
    batch_size constant int := 50000;
    max_rows_in_build constant int := 100;
    current_model constant pgmind._model := (select m from pgmind._get_current_model() as m);
    missing_partitions constant int[] := pgmind._list_missing_partitions(current_model);
    missing_partition int;
    moved_count int;
begin
    if missing_partitions = '{}' then
        return null;
    elsif pgmind._is_index_build_running() then
        return '{"busy": true}';
    end if;
    update pgmind._vector as v set index_partition = null
    where v.ctid = any(array(
        select u.ctid from pgmind._vector as u
        where u.model = current_model.id and u.index_partition = any(missing_partitions)
        limit batch_size
        for no key update skip locked
    ));
    get diagnostics moved_count = row_count;
    -- A build would index the rows' old versions until this update is committed.
    if moved_count > max_rows_in_build then
        return jsonb_build_object('created', false, 'more', true);
    end if;

    lock table pgmind._vector in share mode nowait;
    foreach missing_partition in array missing_partitions loop  -- a failed concurrent build leaves an invalid index
        execute 'drop index if exists pgmind.' || pgmind._format_hnsw_name(current_model, missing_partition);
    end loop;
    perform pgmind._create_hnsw(current_model);
    update pgmind._space_maintenance as u set due_at = now()
    where u.space in (select s.space from pgmind._space as s where s.index_partition = any(missing_partitions));
    return jsonb_build_object('created', true, 'more', true);
end
$$;
