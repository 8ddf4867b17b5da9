-- A space's memory ids in ascending batches, so that no array grows with the space.
create or replace function pgmind._list_id_batches(in_space text) returns setof bigint[]
language sql stable as $$
    select array_agg(m.id order by m.id)
    from (
        select id, row_number() over (order by id) / pgmind._get_id_batch_size() as batch_number
        from pgmind._memory
        where space = in_space
    ) as m
    group by m.batch_number
    order by m.batch_number
$$;

create or replace function pgmind._get_id_batch_size() returns int
language sql immutable parallel safe as $$
    select 5000
$$;
