/*
A bulk write inserts its independent items before it takes the space lock. Uncommitted rows block nobody, so other
writers wait only for the shared totals. Under the lock it checks what they committed meanwhile, and deletes the few
items that are no longer independent, which are then resolved one by one.

It leaves its vectors out of the HNSW index, where maintain adds them. Until then, searches scan them exactly.
*/

-- Not during a change of model, which needs ids to be committed in ascending order.
create or replace function pgmind._is_bulk_write(item_count int) returns boolean
language plpgsql stable as $$
declare
    min_item_count constant int := 64;
begin
    if item_count < min_item_count then
        return false;
    end if;
    return not exists (select from pgmind._model where not is_current);
end
$$;

-- Whether a bulk write leaves its similarity edges to maintain too, because each neighbour search would be a long scan.
create or replace function pgmind._must_defer_edges(in_space text, model pgmind._model, item_count int) returns boolean
language plpgsql stable as $$
declare
    max_batch_search_size constant int := 10000;
begin
    return pgmind._is_index_behind(in_space, model, item_count) and not (
        pgmind._has_batch_search() and max_batch_search_size >= item_count + (
            select coalesce(sum(c.embedded), 0) from pgmind._corpus as c where c.space = in_space
        )
    );
end
$$;

-- Inserts the similarity edges of new memories without evicting any, and returns the older memories that got one.
create or replace function pgmind._insert_edges_in_bulk(in_space text, ids bigint[]) returns bigint[]
language plpgsql as $$
declare
    target_ids bigint[];
begin
    with inserted as (
        insert into pgmind._edge (space, from_id, to_id, audience, weight)
        select distinct on (least(n.id, e.id), greatest(n.id, e.id)) in_space, n.id, e.id, n.audience, e.weight
        from pgmind._find_neighbours(in_space, ids, cardinality(ids)) as n
        cross join unnest(n.neighbour_ids, n.weights) as e (id, weight)
        order by least(n.id, e.id), greatest(n.id, e.id), n.id desc
        returning to_id
    )

    select array(select i.to_id from inserted as i except select unnest(ids)) into target_ids;
    return target_ids;
end
$$;

-- Raises a serialization failure if the rows written before the lock no longer fit the space.
create or replace function pgmind._check_bulk_write_is_valid(in_space text, first_id bigint, language text) returns void
language plpgsql stable as $$
begin
    if (pgmind._get_settings(in_space)).language <> language
        or exists (select from pgmind._reembed_state as r where r.space = in_space and r.through_id >= first_id)
    then
        raise serialization_failure
            using message = 'the language or the model changed during this call', hint = 'Try again.';
    end if;
end
$$;

-- Returns the state of the space that _finish_bulk_write compares with. Call it before anything is decided.
create or replace function pgmind._begin_bulk_write(in_space text, out last_audit_id bigint, out was_upgraded boolean)
language plpgsql as $$
begin
    -- Takes the table lock that _pause_writers waits for, and no row lock.
    update pgmind._space as s set written_at = s.written_at where s.space = in_space and false;
    -- Key management is logged without the space lock, so its ids are not committed in order.
    last_audit_id := (
        select coalesce(max(a.id), 0) from pgmind._audit as a
        where a.space = in_space and a.action not in ('registered', 'rotated', 'revoked')
    );
    was_upgraded := exists (
        select from pgmind._space as s where s.space = in_space and s.unindexed_through_id is not null
    );
end
$$;

-- Adds the vectors and edges of the items that have an outcome, which are inserted already, and takes the space lock.
-- The outcome of an item that is no longer independent becomes null.
create or replace function pgmind._finish_bulk_write(
    caller pgmind._caller, items pgmind._item[], outcomes pgmind._outcome[], model pgmind._model,
    settings pgmind._default_settings, must_defer_edges boolean, last_audit_id bigint, was_upgraded boolean
) returns pgmind._outcome[]
language plpgsql as $$
declare
    ids constant bigint[] := array(select o.id from unnest(outcomes) as o where o.id is not null);
    is_inserted constant boolean[] := array(select o.id is not null from unnest(outcomes) as o);
    new_items constant pgmind._item[] := array(select i from unnest(items) as i where is_inserted[i.ordinal]);
    target_ids bigint[] := '{}';
    concurrent_ids bigint[];
begin
    perform pgmind._insert_vectors(caller.space, new_items, model, null);
    perform pgmind._analyze_grown_tables();
    if not must_defer_edges then
        target_ids := pgmind._insert_edges_in_bulk(caller.space, ids);
        outcomes := pgmind._add_similar_ids(caller, new_items, outcomes, settings.ignored_metadata_keys);
        perform pgmind._trim_incoming_edges(caller.space, ids);
    end if;

    perform pgmind._lock_space_for_items(caller.space, items, model);
    perform pgmind._check_bulk_write_is_valid(caller.space, (items[1]).id, settings.language);
    perform pgmind._update_keyword_statistics(caller.space, ids, 1),
        pgmind._update_vector_statistics(caller.space, ids, 1);
    perform pgmind._trim_incoming_edges(caller.space, target_ids), pgmind._assign_index_partition(caller.space);

    concurrent_ids := array(
        select a.subject_id from pgmind._audit as a where a.space = caller.space and a.id > last_audit_id
    );
    if concurrent_ids <> '{}' or was_upgraded then
        return pgmind._revalidate_bulk_write(caller, items, outcomes, target_ids, concurrent_ids);
    end if;
    perform pgmind._renumber_threads(caller.space, new_items);
    return outcomes;
end
$$;

-- Accounts for the memories that other writers stored, changed or deleted before the lock was taken.
create or replace function pgmind._revalidate_bulk_write(
    caller pgmind._caller, items pgmind._item[], outcomes pgmind._outcome[], target_ids bigint[],
    concurrent_ids bigint[]
) returns pgmind._outcome[]
language plpgsql as $$
declare
    is_independent constant boolean[] := pgmind._find_independent_items(caller.space, items);
    threads constant text[] := array(
        select distinct m.thread from pgmind._memory as m
        where m.space = caller.space and m.id = any(concurrent_ids) and m.thread is not null
    );
    kept_items pgmind._item[] := '{}';
    deleted_ids bigint[] := '{}';
    item pgmind._item;
    target_id bigint;
    target_audience bigint;
begin
    -- Edges to a memory that has been deleted or made private.
    foreach target_id in array target_ids loop
        target_audience := (pgmind._read_memory(caller.space, target_id)).audience;
        continue when target_audience = 0;
        delete from pgmind._edge as e
        where e.space = caller.space and e.to_id = target_id and e.audience is distinct from target_audience;
    end loop;

    foreach item in array items loop
        continue when (outcomes[item.ordinal]).id is null;
        if not is_independent[item.ordinal] then
            deleted_ids := array_append(deleted_ids, item.id);
            outcomes[item.ordinal] := null;
        elsif item.thread is not null then
            kept_items := array_append(kept_items, item);
            if item.thread = any(threads) then  -- after the turns that the other writers used
                update pgmind._memory as m set turn = m.turn + cardinality(concurrent_ids)
                where m.space = caller.space and m.id = item.id;
            end if;
        end if;
    end loop;
    perform pgmind._delete_memories(caller.space, deleted_ids), pgmind._renumber_threads(caller.space, kept_items);
    return outcomes;
end
$$;
