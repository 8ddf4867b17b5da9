-- One memory by its key. The offset keeps the planner from turning a join with it into a scan of the space.
create or replace function pgmind._get_memory(in_space text, in_id bigint) returns setof pgmind._memory
language sql stable as $$
    select * from pgmind._memory where space = in_space and id = in_id offset 0
$$;

-- Takes the space lock, and returns the memory if the caller may change it, else nulls.
create or replace function pgmind._lock_and_get_memory(caller pgmind._caller, in_id bigint) returns pgmind._memory
language plpgsql as $$
declare
    found_memory pgmind._memory;
begin
    perform pgmind._lock_existing_space(caller.space);
    select * into found_memory from pgmind._get_memory(caller.space, in_id) as m
    where pgmind._can_modify(caller, m.audience, m.author_id);
    return found_memory;
end
$$;

-- As _get_memory, for use in an expression. Nulls if there is no such memory.
create or replace function pgmind._read_memory(in_space text, in_id bigint) returns pgmind._memory
language plpgsql stable as $$
declare
    found_memory pgmind._memory;
begin
    select * into found_memory from pgmind._memory as m where m.space = in_space and m.id = in_id;
    return found_memory;
end
$$;

-- The spaces that maintain may not have caught up with since they were written.
create or replace function pgmind._list_written_spaces()
returns table (space text, written_at timestamptz, settings jsonb)
language sql stable as $$
    select written.space, s.written_at, s.settings
    from (select distinct w.space from pgmind._write_log as w) as written
    cross join lateral (select * from pgmind._space as k where k.space = written.space offset 0) as s
$$;
