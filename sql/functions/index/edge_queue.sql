/*
The similarity edges that a bulk write leaves to maintain. The search for them needs no lock, and is cheapest for many
memories at once. So its results are stored in _edge_queue, and inserted a small batch at a time under the space lock.
*/

create or replace function pgmind._has_queued_edges(in_space text) returns boolean
language sql stable as $$
    select exists (select from pgmind._edge_queue as q where q.space = in_space)
$$;

create or replace function pgmind._get_edge_batch_size() returns int
language sql immutable as $$
    select 1000
$$;

-- Queues those of the memories that have a vector. The others get their edges when they are embedded.
create or replace function pgmind._enqueue_edge_search(in_space text, ids bigint[]) returns void
language plpgsql as $$
begin
    insert into pgmind._edge_queue (space, first_id, audience, queued_at, ids)
    select in_space, min(queued.id), queued.audience, clock_timestamp(), array_agg(queued.id)
    from (
        select v.memory_id, v.audience, row_number() over (partition by v.audience order by v.memory_id) - 1
        from pgmind._vector as v
        where v.space = in_space and v.memory_id = any(ids) and v.part = 0
    ) as queued (id, audience, position)
    group by queued.audience, queued.position / pgmind._get_edge_batch_size();
end
$$;

-- Searches for the neighbours of queued memories of one audience, once earlier results have been inserted. Unless a
-- batch search is faster, it waits for the HNSW index.
create or replace function pgmind._search_queued_neighbours(in_space text) returns jsonb
language plpgsql as $$
declare
    -- The search holds its probes in memory, and takes up to a minute for this many dimensions in total.
    max_probe_dimensions constant int := 80000000;
    current_model constant pgmind._model := (select m from pgmind._get_current_model() as m);
    max_batch_count constant int := case
        when current_setting('statement_timeout') <> '0' then 1
        else max_probe_dimensions / current_model.dimensions / pgmind._get_edge_batch_size()
    end;
    first_ids bigint[];
    memory_ids bigint[];
    batch record;
begin
    if exists (select from pgmind._edge_queue as q where q.space = in_space and q.model is not null) then
        return null;
    end if;
    first_ids := array(
        select q.first_id from pgmind._edge_queue as q
        where q.space = in_space and q.audience = (
            select k.audience from pgmind._edge_queue as k where k.space = in_space order by k.first_id limit 1
        )
        order by q.first_id
        limit max_batch_count
    );
    memory_ids := array(
        select unnest(q.ids) from pgmind._edge_queue as q where q.space = in_space and q.first_id = any(first_ids)
    );
    if not pgmind._is_batch_search_faster(
        (select sum(c.embedded) from pgmind._corpus as c where c.space = in_space), cardinality(memory_ids)
    ) then
        if pgmind._is_index_behind(in_space, current_model, 0) then
            return null;
        end if;
        first_ids := first_ids[:1];
        select q.ids into memory_ids from pgmind._edge_queue as q
        where q.space = in_space and q.first_id = first_ids[1];
    end if;

    for batch in
        select
            first_ids[width_bucket(n.id, first_ids)] as first_id, array_agg(n.id) as from_ids,
            array_agg(e.id) as to_ids, array_agg(e.weight) as weights
        from pgmind._find_neighbours(in_space, memory_ids, 0) as n
        cross join unnest(n.neighbour_ids, n.weights) as e (id, weight)
        group by 1
    loop
        update pgmind._edge_queue as q set from_ids = batch.from_ids, to_ids = batch.to_ids, weights = batch.weights
        where q.space = in_space and q.first_id = batch.first_id;
    end loop;
    update pgmind._edge_queue as q set model = current_model.id
    where q.space = in_space and q.first_id = any(first_ids);
    return jsonb_build_object('memories', cardinality(memory_ids), 'more', true);
end
$$;

-- Inserts one batch of edges, except those that a deletion, a change of visibility or a change of model has invalidated
-- since the search. Other tasks wait for the queue, so it always reports `more`.
create or replace function pgmind._insert_queued_edges(in_space text) returns jsonb
language plpgsql as $$
declare
    current_model_id constant smallint := (select m.id from pgmind._get_current_model() as m);
    batch pgmind._edge_queue;
    target_ids bigint[];
begin
    select * into batch from pgmind._edge_queue as q
    where q.space = in_space and q.model is not null
    order by q.first_id
    limit 1;
    if not found then
        return null;
    end if;
    perform from pgmind._space as s where s.space = in_space for no key update;
    delete from pgmind._edge_queue as q where q.space = in_space and q.first_id = batch.first_id;

    with inserted as (
        insert into pgmind._edge (space, from_id, to_id, audience, weight)
        select distinct on (least(e.from_id, e.to_id), greatest(e.from_id, e.to_id))
            in_space, e.from_id, e.to_id, source.audience, e.weight
        from unnest(batch.from_ids, batch.to_ids, batch.weights) as e (from_id, to_id, weight)
        cross join pgmind._get_memory(in_space, e.from_id) as source
        cross join pgmind._get_memory(in_space, e.to_id) as target
        where batch.model = current_model_id and target.audience in (0, source.audience) and not exists (
            select from pgmind._edge as reverse
            where reverse.space = in_space and reverse.from_id = e.to_id and reverse.to_id = e.from_id
            offset 0
        )
        order by least(e.from_id, e.to_id), greatest(e.from_id, e.to_id), e.from_id desc
        on conflict do nothing
        returning to_id
    )

    select array_agg(distinct i.to_id) into target_ids from inserted as i;
    perform pgmind._trim_incoming_edges(in_space, target_ids);
    -- A retag that ran without these edges lacked their votes.
    delete from pgmind._retag_state as r where r.space = in_space and r.passed_at > batch.queued_at;
    return jsonb_build_object('memories', cardinality(batch.ids), 'more', true);
end
$$;
