create or replace function pgmind.whoami()
returns table (agent_id bigint, agent text, space text, can_read boolean, can_write boolean, is_admin boolean)
language plpgsql stable security definer set search_path = pg_catalog, pg_temp rows 1 as $$
begin
    return query select * from pgmind._identify_caller();
end
$$;

comment on function pgmind.whoami is
'The caller: the logged-in agent, or an admin. No row for a caller who is neither.';
