create or replace function pgmind.register_agent(
    name text, space text default null, can_read boolean default true, can_write boolean default true,
    read_spaces text[] default null
) returns text
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    caller constant pgmind._caller := pgmind._authorize_caller(space, 'admin');
    key constant text := pgmind._generate_key();
    other_spaces constant text[] := pgmind._parse_read_spaces(read_spaces, caller.space);
    agent_id bigint;
begin
    perform pgmind._check_length('name', name, 200), pgmind._check_text('name', name);

    insert into pgmind._agent (space, name, key_hash, can_read, can_write, read_spaces)
    values (
        caller.space, name, pgmind._hash_key(key), coalesce(can_read, true), coalesce(can_write, true), other_spaces
    )
    on conflict do nothing
    returning id into agent_id;
    if not found then
        perform pgmind._raise_error('invalid', format('space "%s" already has an agent "%s"', caller.space, name),
            'pgmind.rotate_key gives it a new key.');
    end if;

    perform pgmind._write_audit_log(caller, 'registered', array[agent_id]);
    return key;
end
$$;

comment on function pgmind.register_agent is
'Add an agent to a space and return its key. Only a hash is stored, so the key is shown only once. The key may also read
the shared memories of `read_spaces`. For admins.';
