create or replace function pgmind.maintain(space text default null, wait boolean default false)
returns table (space text, task text, detail jsonb)
language sql security definer set search_path = pg_catalog, pg_temp
set lock_timeout = '50ms' set work_mem = '32MB' as $$
    select * from pgmind._run_maintenance($1, $2)
$$;

comment on function pgmind.maintain is
'Run the maintenance tasks that are due in one space, or in all, and return a row for each. Call it again while a
detail says "more". If another runner is active, the only row is "skipped"; with `wait`, it first waits up to 2 seconds
and says "more". Commit soon after: until then, a forget may have to wait. For admins.';
