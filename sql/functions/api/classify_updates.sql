create or replace function pgmind.classify_updates()
returns table (space text, task text, detail jsonb)
language plpgsql security definer set search_path = pg_catalog, pg_temp
set lock_timeout = '50ms' set work_mem = '32MB' as $$
begin
    perform pgmind._authorize_caller(null, 'admin');
    detail := pgmind._acquire_maintenance_lock(false);
    if detail is null then
        return query select * from pgmind._publish_spaces(pgmind._classify_spaces(null));
    else
        return query select null::text, 'skipped', detail;
    end if;
end
$$;

comment on function pgmind.classify_updates is
'Run only the "classify" task of maintain, in all spaces, for a scheduler that runs it more often than the other
tasks. For admins.';
