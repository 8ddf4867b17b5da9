create or replace function pgmind.revoke_agent(name text, space text default null) returns boolean
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'admin');
    agent_id bigint;
begin
    update pgmind._agent as a set key_hash = null, revoked_at = now()
    where a.space = caller.space and a.name = revoke_agent.name and a.revoked_at is null
    returning a.id into agent_id;
    if found then
        perform pgmind._write_audit_log(caller, 'revoked', array[agent_id]);
    end if;
    return agent_id is not null;
end
$$;

comment on function pgmind.revoke_agent is
'End an agent''s access from its next call on. Its memories stay. False if there is no such agent. For admins.';
