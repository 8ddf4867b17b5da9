/*
A caller's identity is its key, stored in the setting pgmind.key and verified by every call. So it cannot be forged
without the key, and a revocation takes effect immediately. Without a key, an admin is any role that may execute
forget_space: the owner, superusers and members of pgmind_admin.
*/

create or replace function pgmind._hash_key(key text) returns bytea
language sql stable as $$
    select sha256(convert_to(key, 'UTF8'))
$$;

-- current_user would be the owner, because the public functions are security definers.
create or replace function pgmind._get_calling_role() returns name
language sql stable as $$
    select coalesce(nullif(current_setting('role'), 'none')::name, session_user)
$$;

create or replace function pgmind._check_space_name(space text) returns void
language plpgsql stable as $$
begin
    if space = '' then
        perform pgmind._raise_error('invalid', 'space is empty', 'Omit it to use the default space.');
    end if;
    perform pgmind._check_length('space', space, 200);
end
$$;

/*
The first step of every public function. `permission` is read, write or admin. An agent may also read the spaces in
its read_spaces. No private memory there has its id as the audience, so it sees only the shared ones.
*/
create or replace function pgmind._authorize_caller(space text, permission text) returns pgmind._caller
language plpgsql stable as $$
declare
    identity record;
begin
    select * into identity from pgmind._identify_caller();
    if not found then
        perform pgmind._raise_error('key', 'no valid key: it is missing, unknown or revoked',
            'Call pgmind.login(key) in the same transaction.');
    elsif identity.is_admin then
        space := coalesce(space, nullif(current_setting('pgmind.space', true), ''));
    end if;
    if length(space) not between 1 and 200 then
        perform pgmind._check_space_name(space);
    elsif identity.is_admin then
        null;
    elsif permission = 'admin' then
        perform pgmind._raise_error('denied', format('agent "%s" is not an admin', identity.agent));
    elsif space <> identity.space
        and not (permission = 'read' and space = any(pgmind._list_read_spaces(identity.space, identity.agent_id)))
    then
        perform pgmind._raise_error('denied', format(
            'agent "%s" belongs to space "%s", and may not %s space "%s"',
            identity.agent, identity.space, permission, space
        ));
    elsif permission = 'read' and not identity.can_read or permission = 'write' and not identity.can_write then
        perform pgmind._raise_error('denied', format('agent "%s" may not %s', identity.agent, permission));
    end if;
    return (coalesce(space, identity.space, 'default'), identity.agent_id, identity.can_read)::pgmind._caller;
end
$$;

-- Null if the agent does not belong to `agent_space`.
create or replace function pgmind._list_read_spaces(agent_space text, agent_id bigint) returns text[]
language plpgsql stable as $$
begin
    return (select a.read_spaces from pgmind._agent as a where a.space = agent_space and a.id = agent_id);
end
$$;

-- Whether the caller is an agent of another space, which reads this one through its read_spaces.
create or replace function pgmind._is_guest(caller pgmind._caller) returns boolean
language sql stable as $$
    select caller.agent_id is not null and pgmind._list_read_spaces(caller.space, caller.agent_id) is null
$$;

create or replace function pgmind._can_read(audience bigint, agent_id bigint) returns boolean
language sql immutable as $$
    select agent_id is null or audience in (0, agent_id)
$$;

-- Whether a write may find and change a memory. An agent without read permission finds only its own.
create or replace function pgmind._can_modify(caller pgmind._caller, audience bigint, author_id bigint) returns boolean
language sql immutable as $$
    select pgmind._can_read(audience, caller.agent_id)
        and (caller.can_read or author_id is not distinct from caller.agent_id)
$$;

create or replace function pgmind._can_forget(caller pgmind._caller, author_id bigint) returns boolean
language sql immutable as $$
    select caller.agent_id is null or author_id is not distinct from caller.agent_id
$$;

create or replace function pgmind._write_audit_log(caller pgmind._caller, action text, subject_ids bigint[])
returns void
language plpgsql as $$
begin
    insert into pgmind._audit (space, database_role, agent_id, action, subject_id)
    select caller.space, pgmind._get_calling_role(), caller.agent_id, _write_audit_log.action, unnest(subject_ids);
end
$$;
