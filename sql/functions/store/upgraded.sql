-- A migration cannot call functions, so it leaves the memories up to _space.unindexed_through_id without match keys or
-- metadata values, and with approximate tag terms. Writes and maintain index them in batches, under the space lock.

create or replace function pgmind._get_upgrade_batch_size() returns int
language sql immutable parallel safe as $$
    select 1000
$$;

-- Indexes the newest `max_count` of those memories, and returns their number.
create or replace function pgmind._index_upgraded_memories(in_space text, through_id bigint, max_count int) returns int
language plpgsql as $$
declare
    ids constant bigint[] := array(
        select m.id from pgmind._memory as m where m.space = in_space and m.id <= through_id
        order by m.id desc limit max_count
    );
begin
    perform pgmind._rebuild_match_keys(in_space, ids), pgmind._index_tags(in_space, ids);
    perform pgmind._reindex_metadata(in_space, ids);
    update pgmind._space as s set unindexed_through_id = ids[max_count] - 1 where s.space = in_space;
    return cardinality(ids);
end
$$;

-- Indexes one batch, and any older memory that `items` repeat verbatim.
create or replace function pgmind._index_upgraded_memories_for_items(
    in_space text, through_id bigint, items pgmind._item[]
) returns void
language plpgsql as $$
begin
    perform pgmind._index_upgraded_memories(in_space, through_id, pgmind._get_upgrade_batch_size());
    perform pgmind._rebuild_match_keys(in_space, array(
        select unnest(array(
            select m.id from pgmind._memory as m
            where m.space = in_space and m.fingerprint = i.fingerprint and (m.id <= s.unindexed_through_id) is true
        ))
        from pgmind._space as s
        cross join (select distinct fingerprint from unnest(items)) as i
        where s.space = in_space
    ));
end
$$;
