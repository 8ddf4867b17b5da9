-- Runs the `neighbours` or the `edges` task. It stops at the first space that makes progress, so that one space's lock
-- is not held during the work for another.
create or replace function pgmind._run_edge_task(in_task text, in_space text)
returns table (space text, task text, detail jsonb)
language plpgsql as $$
begin
    task := in_task;
    for space in
        select distinct q.space from pgmind._edge_queue as q where in_space is null or q.space = in_space order by 1
    loop
        begin
            detail := case task
                when 'neighbours' then pgmind._search_queued_neighbours(space)
                when 'edges' then pgmind._insert_queued_edges(space)
            end;
        exception when others then
            detail := pgmind._build_error_outcome(sqlstate, sqlerrm);
        end;
        continue when detail is null;
        perform pgmind._record_space_outcome(space, task, detail);
        return next;
        exit when detail ? 'more';
    end loop;
end
$$;
