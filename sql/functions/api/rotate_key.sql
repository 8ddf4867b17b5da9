create or replace function pgmind.rotate_key(name text, space text default null) returns text
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'admin');
    key constant text := pgmind._generate_key();
    agent_id bigint;
begin
    update pgmind._agent as a set key_hash = pgmind._hash_key(key)
    where a.space = caller.space and a.name = rotate_key.name and a.revoked_at is null
    returning a.id into agent_id;
    if not found then
        perform pgmind._raise_error('not_found', format('space "%s" has no agent "%s"', caller.space, name));
    end if;

    perform pgmind._write_audit_log(caller, 'rotated', array[agent_id]);
    return key;
end
$$;

comment on function pgmind.rotate_key is
'Give an agent a new key and return it. The old key stops working; the agent keeps its memories. For admins.';
