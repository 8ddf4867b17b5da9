-- Recomputes the count and the sum of the current model's vectors. The caller holds the space lock.
create or replace function pgmind._recount_vectors(in_space text) returns void
language plpgsql as $$
begin
    update pgmind._corpus set embedded = 0, vector_sum = null where space = in_space;
    perform pgmind._update_vector_statistics(in_space, ids, 1) from pgmind._list_id_batches(in_space) as ids;
    insert into pgmind._write_log (space) values (in_space);  -- it may now lack vectors
end
$$;

create or replace function pgmind._recount_spaces() returns void
language plpgsql as $$
begin
    perform pgmind._recount_vectors(s.space) from pgmind._space as s;
end
$$;

create or replace function pgmind._list_unsupplied_spaces() returns setof text
language sql stable as $$
    select s.space from pgmind._space as s cross join pgmind._list_pending_reembed(s.space, 1)
$$;

create or replace function pgmind._list_uncleared_spaces() returns setof text
language sql stable as $$
    select t.space from pgmind._reembed_state as t
    cross join lateral (select from pgmind._memory as m where m.space = t.space and m.id <= t.through_id limit 1) as m
$$;

-- Deletes the inactive model's vectors for one batch of memories below the watermark, and returns the batch's size.
create or replace function pgmind._clear_reembed_batch(caller pgmind._caller) returns int
language plpgsql as $$
declare
    batch_size constant int := 200;
    inactive record;
    watermark bigint;
    ids bigint[];
begin
    perform pgmind._lock_and_get_memory(caller, null);
    select * into inactive from pgmind._get_inactive_model();
    watermark := pgmind._get_reembed_watermark(caller.space);
    ids := array(
        select m.id from pgmind._memory as m where m.space = caller.space and m.id <= watermark
        order by m.id desc
        limit batch_size
    );
    if ids = '{}' then
        delete from pgmind._reembed_state as t where t.space = caller.space;
        return 0;
    end if;

    delete from pgmind._vector as v
    where v.space = caller.space and v.memory_id = any(ids) and v.model = (inactive.model).id;
    update pgmind._reembed_state as t set through_id = ids[cardinality(ids)] - 1 where t.space = caller.space;
    if inactive.is_switched then
        -- The edges below the watermark come from the previous model, and inferred tags depend on them.
        delete from pgmind._edge as e where e.space = caller.space and e.from_id = any(ids);
        delete from pgmind._edge as e
        where e.space = caller.space and e.to_id = any(ids) and (e.from_id <= watermark) is true;
        perform pgmind._add_to_graph(caller.space, ids);
        delete from pgmind._retag_state as p where p.space = caller.space;
    end if;
    return cardinality(ids);
end
$$;
