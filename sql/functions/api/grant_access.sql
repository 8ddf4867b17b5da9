create or replace function pgmind.grant_access(role_name regrole, level text default 'agent') returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
begin
    perform pgmind._check_choice('level', coalesce(level, ''), '{agent,admin}');
    execute format('grant %I to %s', 'pgmind_' || level, role_name);
end
$$;

comment on function pgmind.grant_access is
'Let a database role use pgmind, as an "agent" (it must log in with a key) or an "admin". For the owner.';
