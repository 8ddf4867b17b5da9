-- Takes the space lock, which is held until the transaction ends. The lock is an update, so that under REPEATABLE READ
-- a writer with an outdated snapshot gets a serialization failure instead of missing a duplicate.
create or replace function pgmind._lock_space(in_space text) returns pgmind._space
language plpgsql as $$
declare
    locked pgmind._space;
begin
    with logged as (insert into pgmind._write_log (space) values (in_space))

    insert into pgmind._space (space) values (in_space)
    on conflict (space) do update set written_at = excluded.written_at
    returning * into locked;
    return locked;
end
$$;

-- As _lock_space, but it creates no space.
create or replace function pgmind._lock_existing_space(in_space text) returns void
language plpgsql as $$
begin
    with locked as (update pgmind._space set written_at = clock_timestamp() where space = in_space returning space)

    insert into pgmind._write_log (space) select locked.space from locked;
end
$$;

-- For a change that concerns every space, such as a new setting.
create or replace function pgmind._log_write_to_all_spaces() returns void
language plpgsql as $$
begin
    insert into pgmind._write_log (space) select s.space from pgmind._space as s;
end
$$;

create or replace function pgmind._lock_spaces() returns void
language plpgsql as $$
begin
    lock table pgmind._space in exclusive mode;
end
$$;

-- Blocks every writer, but no reader, until the transaction ends.
create or replace function pgmind._pause_writers() returns void
language plpgsql as $$
begin
    if current_setting('transaction_isolation') <> 'read committed' then
        perform pgmind._raise_error('invalid', 'this step must see every committed memory, so it needs READ COMMITTED');
    end if;
    perform pgmind._lock_spaces();
end
$$;

-- Prevents a memory's deletion while rows that refer to it are written. No row if it is being deleted.
-- Stores and updates don't wait for this lock.
create or replace function pgmind._lock_memory_key(in_space text, in_id bigint) returns table (audience bigint)
language plpgsql rows 1 as $$
begin
    return query
    select m.audience from pgmind._memory as m where m.space = in_space and m.id = in_id for key share skip locked;
end
$$;
