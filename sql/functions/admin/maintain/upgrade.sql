-- The `upgrade` task, for one space or all. It takes space locks, so it runs near the end of its transaction and
-- indexes one batch in total.
create or replace function pgmind._index_upgraded_spaces(in_space text)
returns table (space text, task text, detail jsonb)
language plpgsql as $$
declare
    remaining_count int := pgmind._get_upgrade_batch_size();
    through_id bigint;
    indexed_count int;
begin
    task := 'upgrade';
    for space in
        select s.space from pgmind._space as s
        where s.space = in_space and s.unindexed_through_id is not null
        union all
        select s.space from pgmind._space as s
        where in_space is null and s.unindexed_through_id is not null
    loop
        begin
            select s.unindexed_through_id into through_id from pgmind._space as s
            where s.space = _index_upgraded_spaces.space
            for no key update nowait;
            indexed_count := pgmind._index_upgraded_memories(space, through_id, remaining_count);
            remaining_count := remaining_count - indexed_count;
            detail := jsonb_build_object('memories', indexed_count, 'more', remaining_count = 0);
        exception when others then
            detail := pgmind._build_error_outcome(sqlstate, sqlerrm);
        end;
        perform pgmind._record_space_outcome(space, task, detail);
        return next;
        exit when remaining_count = 0;
    end loop;
end
$$;
